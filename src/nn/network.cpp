#include "nn/network.hpp"

#include <cmath>
#include <utility>

#include "base/random.hpp"

namespace hsde {

void randomize(Parameters& parameters, Slot slot, double sd, std::int64_t seed) {
  for (Index i = slot.offset; i < slot.offset + slot.size(); ++i) {
    parameters.values()[i] = sd * std::sqrt(12.0) * (uniform(seed, Purpose::weights, 0, i) - 0.5);
  }
}

Network::Network(Parameters& parameters, const std::string& name, const std::vector<Index>& widths,
                 Activation sigma, bool learned)
    : activation(sigma) {
  for (Index n = 1; n < std::ssize(widths); ++n) {
    const std::string layer = name + ".layer" + std::to_string(n);
    layers.push_back({parameters.add(layer + ".weight", widths[n], widths[n - 1], learned),
                      parameters.add(layer + ".bias", widths[n], 1, learned)});
  }
}

void Network::randomize(Parameters& parameters, double output_gain, std::int64_t seed) const {
  constexpr double bias_sd = 0.5;  // spreads the units' bends over standardised inputs
  for (const Layer& layer : layers) {
    const bool last = &layer == &layers.back();
    const double sd = (last ? output_gain : 1) / std::sqrt(static_cast<double>(layer.weight.cols));
    hsde::randomize(parameters, layer.weight, sd, seed);
    hsde::randomize(parameters, layer.bias, last ? 0 : bias_sd, seed);
  }
}

double Network::penalty(const Parameters& parameters, std::span<double> gradient) const {
  double total = 0;
  for (const auto& [weight, bias] : layers) {
    if (!parameters.learned(weight)) continue;
    const auto precision = static_cast<double>(weight.cols);
    for (const Slot slot : {weight, bias}) {
      for (Index i = slot.offset; i < slot.offset + slot.size(); ++i) {
        total += precision * parameters.values()[i] * parameters.values()[i] / 2;
        gradient[i] += precision * parameters.values()[i];
      }
    }
  }
  return total;
}

template <class T>
NetworkKernel<T>::NetworkKernel(const Network& network, WorkingParameters<T>& parameters,
                                JetShape shape, bool input_is_jet)
    : network_(&network),
      parameters_(&parameters),
      shape_(std::move(shape)),
      learned_(parameters.learned(network.layers[0].weight)),
      weights_are_slopes_(!input_is_jet && shape_.order() == 1 && network.layers.size() > 1) {
  for (const Network::Layer& layer : network.layers) parameters.expect_products(layer.weight);
  for (Index n = 0; n + 1 < std::ssize(network.layers); ++n) {
    const Index width = network.layers[n].weight.rows;
    hidden_.push_back({Batch<T>(width, shape_.columns()), Batch<T>(width, shape_.columns()),
                       Batch<T>(width, shape_.points() * (shape_.order() + 1)),
                       Batch<T>(width, shape_.columns())});
  }
}

template <class T>
void NetworkKernel<T>::forward(ConstLanes<T> input, Lanes<T> output, ConstLanes<T> shift) {
  input_ = input;
  for (Index n = 0; n < std::ssize(hidden_); ++n) {
    apply_layer(n, input, hidden_[n].before, Store::assign);
    if (n == 0 && shift.rows > 0)
      add_to_columns(hidden_[0].before.columns(0, shape_.points()), shift);
    apply_activation(hidden_[n]);
    input = hidden_[n].after;
  }
  apply_layer(std::ssize(hidden_), input, output, Store::add);
}

template <class T>
void NetworkKernel<T>::backward(ConstLanes<T> output_bar, Lanes<T> input_bar) {
  for (Index n = std::ssize(hidden_); n > 0; --n) {
    Hidden& hidden = hidden_[n - 1];
    apply_layer_adjoint(n, hidden.after, output_bar, hidden.bar, Store::assign);
    if (n == 1 && weights_are_slopes_) {
      apply_first_activation_adjoint();
      output_bar = hidden.bar.column(0);
    } else {
      apply_activation_adjoint(hidden);
      output_bar = hidden.bar;
    }
  }
  apply_layer_adjoint(0, input_, output_bar, input_bar, Store::add);
}

template <class T>
void NetworkKernel<T>::apply_layer(Index layer, ConstLanes<T> in, Lanes<T> out, Store store) {
  const Shared<T> weight = (*parameters_)[network_->layers[layer].weight];
  const Shared<T> bias = (*parameters_)[network_->layers[layer].bias];
  multiply(out.columns(0, in.cols), weight, in, store);
  for_each_entry(out.columns(0, shape_.points()), [=](Index i, Index j) { out(i, j) += bias(i); });
  // Along the coordinates, the first derivatives are the weights; higher ones stay zero.
  if (in.cols < out.cols && !weights_are_slopes_) broadcast(out.columns(1, weight.cols), weight);
}

template <class T>
void NetworkKernel<T>::apply_layer_adjoint(Index layer, ConstLanes<T> in, ConstLanes<T> out_bar,
                                           Lanes<T> in_bar, Store store) {
  const auto [weight, bias] = network_->layers[layer];
  const ConstLanes<T> product_bar = out_bar.columns(0, in.cols);
  multiply(in_bar, (*parameters_)[weight].transposed(), product_bar, store);
  if (!learned_) return;
  parameters_->add_product(weight, product_bar, in);
  add_columns(parameters_->bar(bias), out_bar.columns(0, shape_.points()));
  if (in.cols < out_bar.cols) add(parameters_->bar(weight), out_bar.columns(1, weight.cols));
}

// Faa di Bruno's formula for a = sigma(z), with s[n] the derivative n + 1 of sigma.
template <class T>
void NetworkKernel<T>::apply_activation(Hidden& hidden) {
  const Index points = shape_.points();
  const Index columns = shape_.columns();
  activate(network_->activation, hidden.after.columns(0, points), hidden.slopes,
           hidden.before.columns(0, points));
  if (shape_.order() == 0) return;

  for (Index unit = 0; unit < hidden.after.rows; ++unit) {
    const Pack<T>* const s = &hidden.slopes(unit, 0);
    const Pack<T>* const z = &hidden.before(unit, 0);
    Pack<T>* const a = &hidden.after(unit, 0);
    const Pack<T> slope = s[0];
    if (weights_are_slopes_ && &hidden == hidden_.data()) {
      const T* const w = &(*parameters_)[network_->layers[0].weight](unit, 0);
      for (Index c = 1; c < columns; ++c) a[c] = slope * w[c - 1];
      continue;
    }
    for (Index c = 1; c < columns; ++c) a[c] = slope * z[c];
    for (const auto& [jk, j, k] : shape_.seconds()) a[jk] += s[1] * z[j] * z[k];
    for (const auto& [jkl, jk, jl, kl, j, k, l] : shape_.thirds()) {
      a[jkl] += s[1] * (z[j] * z[kl] + z[k] * z[jl] + z[l] * z[jk]) + s[2] * z[j] * z[k] * z[l];
    }
  }
}

// In place, lower orders first: a column of `bar` holds a_bar until its turn, and z_bar after.
template <class T>
void NetworkKernel<T>::apply_activation_adjoint(Hidden& hidden) {
  if (shape_.order() == 0) {
    const Lanes<T> bar = hidden.bar;
    const ConstLanes<T> slopes = hidden.slopes;
    for_each_entry(bar, [=](Index i, Index j) { bar(i, j) *= slopes(i, j); });
    return;
  }
  const Index directions = shape_.directions();
  for (Index unit = 0; unit < hidden.after.rows; ++unit) {
    const Pack<T>* const s = &hidden.slopes(unit, 0);
    const Pack<T>* const z = &hidden.before(unit, 0);
    Pack<T>* const bar = &hidden.bar(unit, 0);
    const Pack<T> slope = s[0];
    Pack<T> slope_bar = 0;
    for (Index c = 1; c <= directions; ++c) {
      slope_bar += bar[c] * z[c];
      bar[c] *= slope;
    }
    Pack<T> point_bar = slope * bar[0] + s[1] * slope_bar;
    for (const auto& [jk, j, k] : shape_.seconds()) {
      const Pack<T> a_bar = std::exchange(bar[jk], slope * bar[jk]);
      point_bar += a_bar * (s[1] * z[jk] + s[2] * z[j] * z[k]);
      bar[j] += a_bar * s[1] * z[k];
      bar[k] += a_bar * s[1] * z[j];
    }
    for (const auto& [jkl, jk, jl, kl, j, k, l] : shape_.thirds()) {
      const Pack<T> a_bar = std::exchange(bar[jkl], slope * bar[jkl]);
      const Pack<T> mixed = z[j] * z[kl] + z[k] * z[jl] + z[l] * z[jk];
      point_bar += a_bar * (s[1] * z[jkl] + s[2] * mixed + s[3] * z[j] * z[k] * z[l]);
      bar[j] += a_bar * (s[1] * z[kl] + s[2] * z[k] * z[l]);
      bar[k] += a_bar * (s[1] * z[jl] + s[2] * z[j] * z[l]);
      bar[l] += a_bar * (s[1] * z[jk] + s[2] * z[j] * z[k]);
      bar[kl] += a_bar * s[1] * z[j];
      bar[jl] += a_bar * s[1] * z[k];
      bar[jk] += a_bar * s[1] * z[l];
    }
    bar[0] = point_bar;
  }
}

template <class T>
void NetworkKernel<T>::apply_first_activation_adjoint() {
  const Hidden& hidden = hidden_[0];
  const Slot slot = network_->layers[0].weight;
  for (Index unit = 0; unit < slot.rows; ++unit) {
    const T* const w = &(*parameters_)[slot](unit, 0);
    Pack<T>* const w_bar = &parameters_->bar(slot)(unit, 0);
    const Pack<T>* const bar = &hidden.bar(unit, 1);
    const Pack<T> slope = hidden.slopes(unit, 0);
    Pack<T> slope_bar = 0;
    for (Index k = 0; k < slot.cols; ++k) {
      slope_bar += bar[k] * w[k];
      if (learned_) w_bar[k] += slope * bar[k];
    }
    hidden.bar(unit, 0) = slope * hidden.bar(unit, 0) + hidden.slopes(unit, 1) * slope_bar;
  }
}

template class NetworkKernel<double>;
template class NetworkKernel<float>;

}  // namespace hsde
