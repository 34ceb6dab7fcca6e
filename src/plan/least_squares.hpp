#pragma once

#include "model/model.hpp"
#include "plan/smooth_states.hpp"

namespace hsde {

/// Sets every value of a `model` whose states are the `known` ones. The first layers of its
/// networks are drawn, and the rest is solved for (docs/method.md, "Least squares").
void fit_by_least_squares(Model& model, const SmoothStates& known, std::int64_t seed);
/// The fraction of variance that such a fit leaves, of the channels or of the velocities, whichever
/// is larger. It spoils the `model`.
[[nodiscard]] double unexplained_by_least_squares(Model& model, const SmoothStates& known);

/// Whether there are enough rows for that.
[[nodiscard]] bool has_enough_rows(const Model& model, const SmoothStates& known);

}  // namespace hsde
