#pragma once

#include "inference/driver.hpp"
#include "inference/problem.hpp"

// What a Gaussian-process drift learns in closed form, beside the optimiser's steps. All is
// collective. The first two do nothing for another drift.

namespace hsde {

/// Places its inducing points among the states that the rows suggest.
void place_process(Problem& problem, const StartingPoint& start);

/// Gives it the covariance that the present posterior implies. `step` keys the draws.
void survey_process(Problem& problem, std::int64_t step);

/// Gives the process of a trained `model` the covariance that the Gaussian filter implies, in which
/// the states are integrated out. Returns false if it had to stop, and then keeps nothing.
[[nodiscard]] bool condition_process(Model& model, const Dataset& data, Driver& driver);

}  // namespace hsde
