#pragma once

#include <deque>

#include "inference/fitted.hpp"
#include "simulate/forecast_paths.hpp"

namespace hsde {

/// The paths of a forecast, which a model and its rivals make in their shares. Each path belongs to
/// the same model on any number of ranks.
class PooledPaths {
 public:
  /// Of `count` paths, this rank makes those in `mine`. With `fixed_parameters`, the model alone
  /// makes them, at its fitted values.
  PooledPaths(const Fitted& fitted, Index count, Range mine, std::int64_t seed,
              bool fixed_parameters);

  /// How many Gaussians `states_after` gives, and how many numbers those hold.
  [[nodiscard]] Index state_count() const;
  [[nodiscard]] Index state_numbers() const;
  /// Those of each model's OriginFilter, end to end.
  [[nodiscard]] std::vector<Gaussian> states_after(const TrialRows& trial, Index rows);
  [[nodiscard]] OriginFilter& winners_filter() { return members_.front().filter; }

  // As those of ForecastPaths.
  void start(std::span<const Gaussian> states, double time, Index trial, Index row,
             const Forcing& forcing);
  void advance_to(double time, double exposure = 0);
  [[nodiscard]] const Matrix& signals() const { return signals_; }
  [[nodiscard]] const Matrix& observations() const { return observations_; }
  /// The observations; or for counts, what each path expects of them. It has their mean, with less
  /// Monte Carlo error.
  [[nodiscard]] Matrix expectations() const;

 private:
  struct Member {
    Member(const Model& model, const Matrix& draws, Range own, std::int64_t seed)
        : dim(model.dim()), filter(model, draws), paths(model, own, seed, draws) {}

    Index dim;
    OriginFilter filter;
    ForecastPaths paths;
  };

  std::deque<Member> members_;
  Matrix signals_, observations_;
  std::optional<CountScale> counts_;
  double exposure_ = 0;
};

}  // namespace hsde
