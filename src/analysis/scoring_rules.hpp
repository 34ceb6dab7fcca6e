#pragma once

#include "linalg/dense.hpp"
#include "model/units.hpp"

namespace hsde {

/// What a forecast says of one value.
struct Prediction {
  double mean = 0;
  double crps = 0;      // E|X - y| - E|X - X'| / 2, for independent draws X and X'
  bool covers = false;  // with its central 90%
};

/// Fewer antithetic paths hold no two that are independent.
inline constexpr Index least_scored_paths = 4;

/// From channel `d` of `paths` [paths, D], of which 2 n and 2 n + 1 are antithetic. `sound` are
/// their finite rows. The CRPS is unbiased.
[[nodiscard]] Prediction judge_paths(const Matrix& paths, const Matrix& sound, Index d, double y);

[[nodiscard]] Prediction judge_gaussian(double mean, double sd, double y);

/// Standardised `values` [n, D] as they are scored: in proportion to the user's, on a log scale
/// too.
[[nodiscard]] Matrix linearized(Matrix values, const Standardization& units);

}  // namespace hsde
