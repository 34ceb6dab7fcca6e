#pragma once

#include "hsde/options.hpp"
#include "model/starting_point.hpp"

namespace hsde {

/// Reads the Galerkin operators of `model.drift.operators`. The constant and the linear one go to
/// the drift's offset and matrix, unless the deck gives those, and the quadratic one to `start`.
void read_operators(ModelOptions& model, StartingPoint& start);

}  // namespace hsde
