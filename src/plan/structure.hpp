#pragma once

#include "linear/structure.hpp"
#include "plan/propose.hpp"

// Between the deck and the Structure of a linear model. `units.time` is the gap between rows.

namespace hsde {

/// Whether `given` leaves the model to be found, on the ladder. Collective.
[[nodiscard]] bool leaves_model_open(const Options& given, const Dataset& data);

/// What `model` sets of the structure. Refuses a `latent_dim` that no chain makes up.
[[nodiscard]] StructureConstraints constraints_of(const ModelOptions& model, const Units& units,
                                                  bool dated);

/// For an exact model of that structure.
[[nodiscard]] Plan plan_linear(const Dataset& data, const Options& given,
                               const Structure& structure, const Units& units);

/// For a neural drift with the states of that structure. Its unit of time may be longer.
/// Collective.
[[nodiscard]] Proposal propose_network(const Dataset& data, const Options& given,
                                       const Structure& structure, const Units& units);

}  // namespace hsde
