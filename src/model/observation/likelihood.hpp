#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <utility>
#include "hsde/options.hpp"
#include "linalg/marginal.hpp"
#include "linalg/working_parameters.hpp"
#include "model/observation/noise_law.hpp"
#include "model/spec.hpp"
#include "model/starting_point.hpp"

namespace hsde {

/// One row of data in each lane.
template <class T>
struct Observed {
  explicit Observed(Index channels) : value(channels), weight(channels), side(channels) {}

  /// Makes every cell missing.
  void clear() {
    fill(value, 0);
    fill(weight, 0);
    if (std::exchange(censored, false)) fill(side, 0);
    exposure = 0;
  }
  /// Of a cell that is missing so far.
  void set(Index channel, Index lane, double cell) {
    if (!std::isnan(cell)) {
      value(channel).set(lane, static_cast<T>(cell));
      weight(channel).set(lane, 1);
    } else if (const std::optional<Limit> limit = limit_of(cell)) {
      value(channel).set(lane, static_cast<T>(limit->value));
      side(channel).set(lane, static_cast<T>(limit->side));
      censored = true;
    }
  }

  Batch<T> value;         // [D], standardised, or a limit; finite even where it is missing
  Batch<T> weight;        // [D], one where there is a value, else zero
  Batch<T> side;          // [D], of the limit where it is censored, else zero
  bool censored = false;  // whether any cell is
  Pack<T> exposure = 0;   // of counts, in the user's units; zero for the typical one
};

/// Independent noise about C x + b, so that a filter can take the channels in turn.
template <class T>
struct ChannelNoise {
  Shared<T> matrix, offset;
  std::span<const NoiseLaw> laws;
};

template <class T>
class LikelihoodKernel {
 public:
  virtual ~LikelihoodKernel() = default;

  /// Takes up the present values of the working parameters.
  virtual void refresh() {}
  /// Moves to the parameters' gradient whatever `expected_loss` has kept back.
  virtual void flush_gradient() {}

  /// -E_q log p(y | x), weighted, as a density of the user's units. Given `q_bar`, it writes the
  /// mean and covariance there, and adds to the parameters' gradient.
  virtual Pack<T> expected_loss(const Marginal<T>& q, const Observed<T>& y, Marginal<T>* q_bar) = 0;

  /// Likewise, but the covariance of `q_bar` is kept positive semidefinite, to serve as a
  /// precision.
  virtual Pack<T> convex_loss(const Marginal<T>& q, const Observed<T>& y, Marginal<T>& q_bar) {
    return expected_loss(q, y, &q_bar);
  }

  /// About the mean of `q`. None for counts, and for correlated noise.
  [[nodiscard]] virtual std::optional<ChannelNoise<T>> channel_noise(const Marginal<T>& /*q*/) {
    return {};
  }

  /// The mean and variance [D] of the standardised noise-free signal under q.
  virtual void signal_moments(const Marginal<T>& q, Lanes<T> mean, Lanes<T> variance) = 0;

  /// The standardised noise-free signal [D, n] at `states` [K, n].
  virtual void signal(ConstLanes<T> states, Lanes<T> out) = 0;

  /// A standardised new observation [D] at `state` [K], made from the standard normal `z` [D].
  virtual void observe(ConstLanes<T> state, ConstLanes<T> z, T exposure, Lanes<T> out) = 0;
};

/// A large count would suggest a state at which other rates are astronomical.
inline constexpr double farthest_guess = 2.5;

/// In the user's units.
struct CountScale {
  double exposure = 1;  // of a typical row
  Numbers ceiling;      // [D] the greatest rates; or empty
  Numbers size{};       // [D] of a negative binomial; or empty
};

/// A family of observation models p(y | x). Like a Drift, it holds no values itself.
class Likelihood {
 public:
  virtual ~Likelihood() = default;

  [[nodiscard]] virtual std::unique_ptr<LikelihoodKernel<double>> kernel(
      WorkingParameters<double>& parameters, const Units& units) const = 0;
  [[nodiscard]] virtual std::unique_ptr<LikelihoodKernel<float>> kernel(
      WorkingParameters<float>& parameters, const Units& units) const = 0;

  virtual void start(Parameters& parameters, const ObservationOptions& given,
                     const StartingPoint& start) const = 0;
  /// The part of `start` that a linear system does not set.
  virtual void start_shape(Parameters& /*parameters*/, const ObservationOptions& /*given*/) const {}
  /// Sets the members of `start` by which a row suggests states, from fitted parameters.
  virtual void suggest_states(const Parameters& parameters, StartingPoint& start) const = 0;
  virtual void describe(const Parameters& parameters, const Units& units,
                        std::vector<NamedArray>& arrays) const = 0;

  /// The precision that a typical whole row gives to `state`, were the other states known.
  [[nodiscard]] virtual double precision(const Parameters& parameters, Index state) const = 0;

  /// If so, a Gaussian state stays Gaussian given a row that is not censored.
  [[nodiscard]] virtual bool is_linear_gaussian() const { return false; }
  [[nodiscard]] virtual bool has_heavy_tails() const { return false; }

  /// The scale of each channel's noise, in the user's units; none if the family has no such.
  [[nodiscard]] virtual Numbers noise(const Parameters& /*parameters*/,
                                      const Units& /*units*/) const {
    return {};
  }
  /// None unless the observations are counts.
  [[nodiscard]] virtual std::optional<CountScale> counts(const Parameters& /*parameters*/) const {
    return {};
  }
  /// The channels whose noise has fallen to its floor.
  [[nodiscard]] virtual std::vector<Index> at_floor(const Parameters& /*parameters*/) const {
    return {};
  }

  /// Minus the log prior of the parameters. Adds its gradient.
  virtual double penalty(const Parameters& /*parameters*/, std::span<double> /*gradient*/) const {
    return 0;
  }
};

/// Implements Likelihood::kernel in both precisions, with Kernel<T>(family, parameters, units).
template <class Derived, template <class> class Kernel>
class LikelihoodWith : public Likelihood {
 public:
  [[nodiscard]] std::unique_ptr<LikelihoodKernel<double>> kernel(
      WorkingParameters<double>& parameters, const Units& units) const final {
    return std::make_unique<Kernel<double>>(static_cast<const Derived&>(*this), parameters, units);
  }
  [[nodiscard]] std::unique_ptr<LikelihoodKernel<float>> kernel(
      WorkingParameters<float>& parameters, const Units& units) const final {
    return std::make_unique<Kernel<float>>(static_cast<const Derived&>(*this), parameters, units);
  }
};

std::unique_ptr<Likelihood> make_likelihood(const NoiseSpec& spec, const ModelSpec& model,
                                            Index channels, Parameters& parameters);
std::unique_ptr<Likelihood> make_likelihood(const CountSpec& spec, const ModelSpec& model,
                                            Index channels, Parameters& parameters);
std::unique_ptr<Likelihood> make_correlated_likelihood(const ModelSpec& model, Index channels,
                                                       Parameters& parameters);

/// Makes the model's likelihood, and adds its blocks to `parameters`.
[[nodiscard]] inline std::unique_ptr<Likelihood> make_likelihood(const ModelSpec& model,
                                                                 Index channels,
                                                                 Parameters& parameters) {
  const auto make = [&](const auto& spec) {
    return make_likelihood(spec, model, channels, parameters);
  };
  return std::visit(make, model.observation);
}

}  // namespace hsde
