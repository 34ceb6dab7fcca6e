#include <numbers>
#include <optional>

#include "base/pack_math.hpp"
#include "model/observation/ceiling.hpp"
#include "model/observation/likelihood.hpp"
#include "model/observation/readout.hpp"

namespace hsde {
namespace {

/// log y!, by Stirling's series for Gamma(y + 8). The error is below 1e-12.
template <class T>
Pack<T> log_factorial(Pack<T> y) {
  const Pack<T> n = y + 8;
  const Pack<T> r = 1 / n;
  Pack<T> surplus = 1;  // (y + 1) ... (y + 7) / n^7
  for (int k = 1; k < 8; ++k) surplus *= (y + static_cast<T>(k)) * r;
  Pack<T> series = 0;
  for (const double c : {1 / 1188., -1 / 1680., 1 / 1260., -1 / 360., 1 / 12.}) {
    series = series * r * r + static_cast<T>(c);
  }
  const auto constant = static_cast<T>(std::log(2 * std::numbers::pi) / 2);
  return (y + T{0.5}) * log(n) - n + constant + series * r - log(surplus);
}

/// The Poisson count that lies as far out as the standard normal z.
double count_at(double mean, double z) {
  if (!(mean < 200)) return std::round(mean + std::sqrt(mean) * z + (z * z - 1) / 6);
  const double level = std::erfc(-z / std::numbers::sqrt2) / 2;
  int count = 0;
  double mass = std::exp(-mean);
  double below = mass;
  while (below < level && (count < mean || mass > 1e-17)) below += mass *= mean / ++count;
  return count;
}

template <class T>
CountLoss<T> log_link_loss(Pack<T> mean, Pack<T> variance, Pack<T> count, Pack<T> exposure) {
  const Pack<T> expected = if_less(0, exposure, exposure * exp(mean + T{0.5} * variance), 0);
  return {expected - count * mean, expected - count, expected};
}

template <class T>
class PoissonKernel;

/// y ~ Poisson(rate * exposure / typical exposure). The rate is exp(C x + b), unless it has a
/// ceiling.
class PoissonLikelihood final : public LikelihoodWith<PoissonLikelihood, PoissonKernel> {
 public:
  PoissonLikelihood(const PoissonSpec& spec, const ModelSpec& model, Index channels,
                    Parameters& parameters)
      : readout(model, channels, parameters),
        exposure(parameters.add("observation.exposure", 1, 1, false)) {
    if (spec.has_ceiling) ceiling.emplace(model, channels, parameters);
  }

  void start(Parameters& parameters, const ObservationOptions& /*given*/,
             const StartingPoint& start) const override {
    readout.start(parameters, start);
    parameters[exposure](0) = start.exposure;
    if (ceiling) ceiling->start(parameters, start);
  }

  /// The rate at a, over exp(a).
  [[nodiscard]] Vector headroom(const Parameters& parameters, const Vector& a) const {
    return ceiling ? ceiling->headroom(parameters, a) : Vector::Ones(a.size());
  }

  /// To first order, a count is its mean times 1 + headroom c x, and has that mean as its variance.
  void suggest_states(const Parameters& parameters, StartingPoint& start) const override {
    const auto [matrix, offset] = readout.map(parameters);
    const Vector scale = as_vector(start.units.channels.scale);
    const Vector log_sd = matrix.rowwise().norm().cwiseProduct(headroom(parameters, offset));
    const Vector a = offset + log_sd.cwiseAbs2() / 2;
    const Vector room = headroom(parameters, a);
    const Vector mean = a.array().exp() * room.array() / scale.array();
    suggest_states_linearly({mean.cwiseProduct(room).asDiagonal() * matrix, mean},
                            scale.cwiseQuotient(mean), 1, start);
    start.farthest_guess = farthest_guess;
  }

  [[nodiscard]] double precision(const Parameters& parameters, Index state) const override {
    const auto loadings = as_matrix(parameters[readout.matrix]).col(state).array().square();
    const Vector offset = as_matrix(parameters[readout.offset]);
    return (loadings * offset.array().exp() * headroom(parameters, offset).array().cube()).sum();
  }

  [[nodiscard]] std::optional<CountScale> counts(const Parameters& parameters) const override {
    const double typical = parameters[exposure](0);
    if (!ceiling) return CountScale{typical, {}};
    return CountScale{typical,
                      to_numbers(as_matrix(parameters[ceiling->log_rate]).array().exp() / typical)};
  }

  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const override {
    const Index channels = readout.offset.rows;
    const auto [typical, most] = *counts(parameters);
    readout.describe(
        parameters, units,
        {Matrix::Identity(channels, channels), Vector::Constant(channels, -std::log(typical))},
        arrays);
    arrays.push_back({"observation.exposure", {}, {typical}});
    if (ceiling) arrays.push_back({"observation.ceiling", {channels}, most});
  }

  /// Half a count more in each channel (Jeffreys' prior), and a standard normal prior on C. Without
  /// them, a channel that was silent could never fire, and one with a single count fits it exactly.
  double penalty(const Parameters& parameters, std::span<double> gradient) const override {
    double total = ceiling ? ceiling->penalty(parameters, readout.offset, gradient) : 0;
    if (parameters.learned(readout.offset)) {
      total -= as_matrix(parameters[readout.offset]).sum() / 2;
      as_matrix(readout.offset.in(gradient.data())).array() -= 0.5;
    }
    if (parameters.learned(readout.matrix)) {
      total += as_matrix(parameters[readout.matrix]).squaredNorm() / 2;
      as_matrix(readout.matrix.in(gradient.data())) += as_matrix(parameters[readout.matrix]);
    }
    return total;
  }

  Readout readout;
  Slot exposure;
  std::optional<Ceiling> ceiling;
};

template <class T>
class PoissonKernel final : public LikelihoodKernel<T> {
 public:
  PoissonKernel(const PoissonLikelihood& family, WorkingParameters<T>& parameters,
                const Units& units)
      : readout_(family.readout, parameters),
        typical_(parameters[family.exposure]),
        scale_(units.channels.scale.begin(), units.channels.scale.end()) {
    if (family.ceiling) ceiling_.emplace(*family.ceiling, parameters);
    for (auto* column : {&mean_, &variance_, &mean_bar_, &curvature_}) {
      *column = Batch<T>(std::ssize(scale_));
    }
  }

  Pack<T> expected_loss(const Marginal<T>& q, const Observed<T>& y, Marginal<T>* q_bar) override {
    const Pack<T> loss = sum_over_channels(q, y, q_bar != nullptr);
    if (q_bar != nullptr) readout_.pull_back(q, mean_bar_, curvature_, *q_bar);
    return loss;
  }

  // Near a ceiling, the loss of a low count is concave.
  Pack<T> convex_loss(const Marginal<T>& q, const Observed<T>& y, Marginal<T>& q_bar) override {
    const Pack<T> loss = sum_over_channels(q, y, true);
    for (Index d = 0; d < curvature_.rows; ++d) curvature_(d) = max(curvature_(d), 0);
    readout_.pull_back(q, mean_bar_, curvature_, q_bar);
    return loss;
  }

  void signal_moments(const Marginal<T>& q, Lanes<T> mean, Lanes<T> variance) override {
    readout_.moments(q, mean, variance);
    for (Index d = 0; d < mean.rows; ++d) {
      if (ceiling_) {
        ceiling_->to_rate_moments(d, mean(d), variance(d));
      } else {  // the rate is log-normal
        mean(d) = exp(mean(d) + T{0.5} * variance(d));
        variance(d) = mean(d) * mean(d) * (exp(variance(d)) - 1);
      }
      mean(d) = mean(d) / unit(d);
      variance(d) = variance(d) / unit(d) / unit(d);
    }
  }

  void signal(ConstLanes<T> states, Lanes<T> out) override {
    readout_.apply(states, out);
    for_each_entry(out, [&](Index d, Index j) { out(d, j) = rate(d, out(d, j)) / unit(d); });
  }

  void observe(ConstLanes<T> state, ConstLanes<T> z, T exposure, Lanes<T> out) override {
    readout_.apply(state, out);
    for (Index d = 0; d < out.rows; ++d) {
      const Pack<T> mean = relative(exposure) * rate(d, out(d));
      for (Index lane = 0; lane < lanes<T>; ++lane) {
        out(d).set(lane, static_cast<T>(count_at(mean[lane], z(d)[lane])) / scale_[d]);
      }
    }
  }

 private:
  [[nodiscard]] Pack<T> relative(Pack<T> exposure) const {
    return if_less(0, exposure, exposure / typical_(0), 1);
  }
  /// In counts for the typical exposure.
  [[nodiscard]] Pack<T> rate(Index channel, Pack<T> a) const {
    return ceiling_ ? ceiling_->rate(channel, a) : exp(a);
  }
  /// Such a rate over this is for a unit of exposure, and standardised.
  [[nodiscard]] T unit(Index channel) const { return typical_(0) * scale_[channel]; }

  /// sum_d E[e r_d - y_d log r_d] - y_d log e + log y_d!, for the relative exposure e. It leaves
  /// the derivatives in `mean_bar_` and `curvature_`.
  Pack<T> sum_over_channels(const Marginal<T>& q, const Observed<T>& y, bool differentiate) {
    readout_.moments(q, mean_, variance_);
    const Pack<T> shift = log(relative(y.exposure));
    Pack<T> total = 0;
    for (Index d = 0; d < mean_.rows; ++d) {
      const Pack<T> count = y.weight(d) * y.value(d) * scale_[d];
      const Pack<T> exposure = y.weight(d) * relative(y.exposure);
      const CountLoss<T> loss = ceiling_ ? ceiling_->expected_loss(d, mean_(d), variance_(d), count,
                                                                   exposure, differentiate)
                                         : log_link_loss(mean_(d), variance_(d), count, exposure);
      total += loss.value - count * shift + y.weight(d) * log_factorial(count);
      mean_bar_(d) = loss.mean_bar;
      curvature_(d) = loss.curvature;
    }
    return total;
  }

  ReadoutKernel<T> readout_;
  std::optional<CeilingKernel<T>> ceiling_;
  Shared<T> typical_;
  std::vector<T> scale_;
  Batch<T> mean_, variance_, mean_bar_, curvature_;
};

}  // namespace

std::unique_ptr<Likelihood> make_likelihood(const PoissonSpec& spec, const ModelSpec& model,
                                            Index channels, Parameters& parameters) {
  return std::make_unique<PoissonLikelihood>(spec, model, channels, parameters);
}

}  // namespace hsde
