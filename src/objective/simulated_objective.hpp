#pragma once

#include "objective/objective.hpp"
#include "posterior/simulated_posterior.hpp"

namespace hsde {

/// The nELBO as a mean over paths, of which each trial has as many as a Pass has times.
[[nodiscard]] std::unique_ptr<Objective> make_simulated_objective(
    const Model& model, const SimulatedPosterior& posterior, const Partition& partition,
    bool draws_weights, Precision precision);

}  // namespace hsde
