#pragma once

#include "model/starting_point.hpp"
#include "plan/data_moments.hpp"

// Where a fit starts. `options` have their defaults.

namespace hsde {

/// Whether the read-out is neither given nor the identity, but starts from principal components.
[[nodiscard]] bool starts_from_components(const ModelOptions& options, Index channels);

/// The units and the starting values that suit the model's likelihood.
[[nodiscard]] StartingPoint starting_point(const ModelOptions& options, const DataMoments& data,
                                           std::int64_t seed);

/// Reads the Galerkin operators of `model.drift.operators`. The constant and the linear one go to
/// the drift's offset and matrix, unless the deck gives those, and the quadratic one to `start`.
void read_operators(ModelOptions& model, StartingPoint& start);

}  // namespace hsde
