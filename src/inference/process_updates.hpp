#pragma once

#include "inference/problem.hpp"

// What a Gaussian-process drift learns in closed form, beside the optimiser's steps. Each is
// collective, and does nothing for another drift.

namespace hsde {

/// Places its inducing points among the states that the rows suggest.
void place_process(Problem& problem, const StartingPoint& start);

/// Gives it the covariance that the present posterior implies. `step` keys the draws.
void survey_process(Problem& problem, std::int64_t step);

/// The same from many more states, and its mean too.
void solve_process(Problem& problem);

}  // namespace hsde
