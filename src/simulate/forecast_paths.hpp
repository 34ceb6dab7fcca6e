#pragma once

#include <cstdint>
#include <span>

#include "simulate/origin_filter.hpp"
#include "simulate/prior_paths.hpp"

namespace hsde {

inline constexpr Index max_forecast_paths = 1'000'000;

/// Refuses a --paths outside its limits.
void check_forecast_paths(Index paths);

/// Some of the paths that leave a Gaussian state. Paths 2 n and 2 n + 1 have opposite draws, so
/// under an affine drift their mean has no Monte Carlo error.
class ForecastPaths {
 public:
  /// `draws` are those of the model's parameters, or empty to keep their fitted values.
  ForecastPaths(const Model& model, Range paths, std::int64_t seed, Matrix draws = {});

  /// Starts at `time`, in typical gaps, from the `states` of an OriginFilter. `trial` and `row` key
  /// the random numbers.
  void start(std::span<const Gaussian> states, double time, Index trial, Index row,
             const Forcing& forcing);
  /// From a row of a trial.
  void start(std::span<const Gaussian> states, const TrialRows& trial, Index row) {
    start(states, trial.time[row], trial.number, row, trial.forcing);
  }
  /// Moves on to `time`, and fills `signals` and `observations`. An exposure of zero stands for the
  /// typical one.
  void advance_to(double time, double exposure = 0);

  /// [paths, D], standardised; not finite for a path that has diverged.
  [[nodiscard]] const Matrix& signals() const { return signals_; }
  [[nodiscard]] const Matrix& observations() const { return observations_; }

 private:
  /// Keys the random numbers for a column of paths, and returns their signs.
  Pack<double> enter(Index column);
  [[nodiscard]] Index parameter_draw(Index column) const;

  ModelKernels<double> model_;
  PriorPaths prior_;
  Range paths_;
  Index first_;           // the path in the first lane, which may be before those that count
  Index first_draw_ = 0;  // of the parameters, at this origin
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
