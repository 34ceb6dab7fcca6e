#pragma once

#include <cstdint>
#include <span>

#include "filter/gaussian.hpp"
#include "simulate/prior_paths.hpp"

namespace hsde {

inline constexpr Index max_forecast_paths = 1'000'000;

/// Refuses a --paths outside its limits.
void check_forecast_paths(Index paths);

/// Some of the paths that leave a Gaussian state. Paths 2 n and 2 n + 1 have opposite draws, so
/// under an affine drift their mean has no Monte Carlo error.
class ForecastPaths {
 public:
  ForecastPaths(ModelKernels<double>& model, Range paths, std::int64_t seed);

  /// Starts at `time`, in typical gaps. `trial` and `row` key the draws.
  void start(const Gaussian& state, double time, Index trial, Index row, const Forcing& forcing);
  /// Moves on to `time`, and fills `signals` and `observations`. An exposure of zero stands for the
  /// typical one.
  void advance_to(double time, double exposure = 0);

  /// [paths, D], standardised; not finite for a path that has diverged.
  [[nodiscard]] const Matrix& signals() const { return signals_; }
  [[nodiscard]] const Matrix& observations() const { return observations_; }

 private:
  /// Keys the draws for a column of paths, and returns their signs.
  Pack<double> enter(Index column);

  ModelKernels<double>* model_;
  PriorPaths prior_;
  Range paths_;
  std::int64_t seed_;
  Draws<double> draws_;
  double time_ = 0;
  Forcing forcing_;
  Batch<double> states_;  // [K, columns]
  Batch<double> state_noise_, channel_noise_, signal_, observation_;
  Matrix signals_, observations_;
};

/// The rows of `values` that are finite throughout.
[[nodiscard]] Matrix finite_rows(const Matrix& values);

/// A column of `values`, rising.
[[nodiscard]] Numbers sorted_column(const Matrix& values, Index column);

/// The value that a new draw stays below with probability `level`; NaN if there are no draws.
[[nodiscard]] double quantile(std::span<const double> sorted, double level);

}  // namespace hsde
