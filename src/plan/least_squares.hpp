#pragma once

#include "model/model.hpp"
#include "plan/smooth_states.hpp"

namespace hsde {

/// The fractions of variance that a fit leaves.
struct Unexplained {
  double of_channels = 1, of_velocities = 1;
};

/// Sets every value of a `model` whose states are the `known` ones. The first layers of its
/// networks are drawn, and the rest is solved for (docs/method.md, "Least squares").
Unexplained fit_by_least_squares(Model& model, const SmoothStates& known, std::int64_t seed);

/// Whether there are enough rows for that.
[[nodiscard]] bool has_enough_rows(const Model& model, const SmoothStates& known);

}  // namespace hsde
