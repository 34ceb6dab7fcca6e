#pragma once

#include "data/transform.hpp"
#include "hsde/dynamics.hpp"
#include "model/model.hpp"

namespace hsde {

/// Of the drift under constant, standardised `inputs`, from the `visited` states [N, K].
[[nodiscard]] Portrait find_invariant_sets(const Model& model, const Transform& transform,
                                           const Vector& inputs, const Matrix& visited);

}  // namespace hsde
