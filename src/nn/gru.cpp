#include "nn/gru.hpp"

#include "linalg/product.hpp"
#include "nn/network.hpp"

namespace hsde {
namespace {

/// Row `step` as a column.
template <class Entry>
View<Entry> at_step(View<Entry> sequence, Index step) {
  return sequence.transposed().column(step);
}

}  // namespace

Gru::Gru(Parameters& parameters, const std::string& name, Index inputs, Index units)
    : input(parameters.add(name + ".input", 3 * units, inputs, true)),
      bias(parameters.add(name + ".bias", 3 * units, 1, true)),
      recurrent(parameters.add(name + ".recurrent", 3 * units, units, true)),
      recurrent_bias(parameters.add(name + ".recurrent_bias", units, 1, true)) {}

void Gru::randomize(Parameters& parameters, std::int64_t seed) const {
  for (const Slot slot : {input, recurrent}) {
    hsde::randomize(parameters, slot, 1 / std::sqrt(static_cast<double>(slot.cols)), seed);
  }
}

template <class T>
GruKernel<T>::GruKernel(const Gru& gru, WorkingParameters<T>& parameters, Index max_steps)
    : gru_(&gru),
      parameters_(&parameters),
      states_(1 + max_steps, gru.units()),
      gates_(max_steps, 3 * gru.units()),
      recalled_(max_steps, gru.units()),
      carried_(3 * gru.units()),
      slopes_(2 * gru.units()) {
  parameters.expect_products(gru.recurrent);
}

template <class T>
ConstLanes<T> GruKernel<T>::forward(ConstLanes<T> inputs, ConstLanes<T> present) {
  inputs_ = inputs;
  present_ = present;
  const Index units = gru_->units();
  const WorkingParameters<T>& parameters = *parameters_;
  const Shared<T> bias = parameters[gru_->bias];
  const Shared<T> recurrent_bias = parameters[gru_->recurrent_bias];
  multiply(gates_.middle_rows(0, inputs.rows).transposed(), parameters[gru_->input],
           inputs.transposed());

  for (Index step = 0; step < inputs.rows; ++step) {
    const Lanes<T> gates = at_step(gates_, step);
    const Lanes<T> carried = carried_;
    const Lanes<T> recalled = at_step(recalled_, step);
    const Lanes<T> switches = gates.middle_rows(0, 2 * units);
    const Lanes<T> news = gates.middle_rows(2 * units, units);
    if (step == 0) {
      fill(carried, 0);
    } else {
      multiply(carried, parameters[gru_->recurrent], at_step(states_, step));
    }
    for (Index i = 0; i < 2 * units; ++i) gates(i) += carried(i) + bias(i);
    activate<T>(Activation::sigmoid, switches, slopes_, switches);
    for (Index r = 0, n = 2 * units; r < units; ++r, ++n) {
      recalled(r) = carried(n) + recurrent_bias(r);
      gates(n) += bias(n) + gates(r) * recalled(r);
    }
    activate<T>(Activation::tanh, news, slopes_.middle_rows(0, units), news);
    for (Index i = 0; i < units; ++i) {
      const Pack<T> renewal = present(step) * (1 - gates(units + i));
      states_(step + 1, i) = states_(step, i) + renewal * (gates(2 * units + i) - states_(step, i));
    }
  }
  return states_.middle_rows(1, inputs.rows);
}

template <class T>
void GruKernel<T>::backward(Lanes<T> states_bar) {
  const Index units = gru_->units();
  const Index steps = inputs_.rows;
  WorkingParameters<T>& parameters = *parameters_;
  const Lanes<T> carried_bar = carried_;
  const Lanes<T> bias_bar = parameters.bar(gru_->bias);
  const Lanes<T> recurrent_bias_bar = parameters.bar(gru_->recurrent_bias);
  for (Index step = steps - 1; step >= 0; --step) {
    const Lanes<T> gates = at_step(gates_, step);
    for (Index r = 0, z = units, n = 2 * units; r < units; ++r, ++z, ++n) {
      const Pack<T> bar = states_bar(step, r);
      const Pack<T> renewal = present_(step) * (1 - gates(z));
      if (step > 0) states_bar(step - 1, r) += bar * (1 - renewal);
      const Pack<T> n_bar = bar * renewal * (1 - gates(n) * gates(n));
      const Pack<T> z_bar = bar * renewal * gates(z) * (states_(step, r) - gates(n));
      const Pack<T> recalled_bar = n_bar * gates(r);
      const Pack<T> r_bar = recalled_bar * (1 - gates(r)) * recalled_(step, r);
      gates(r) = carried_bar(r) = r_bar;
      gates(z) = carried_bar(z) = z_bar;
      gates(n) = n_bar;
      carried_bar(n) = recalled_bar;
    }
    add(bias_bar, gates);
    add(recurrent_bias_bar, carried_bar.middle_rows(2 * units, units));
    if (step == 0) break;  // the first state is zero
    multiply(at_step(states_bar, step - 1), parameters[gru_->recurrent].transposed(), carried_bar,
             Store::add);
    parameters.add_product(gru_->recurrent, carried_bar, at_step(states_, step));
  }
  multiply(parameters.bar(gru_->input), gates_.middle_rows(0, steps).transposed(), inputs_,
           Store::add);
}

template class GruKernel<double>;
template class GruKernel<float>;

}  // namespace hsde
