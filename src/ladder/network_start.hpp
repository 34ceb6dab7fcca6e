#pragma once

#include "inference/problem.hpp"
#include "linear/system.hpp"

namespace hsde {

/// Gives a started problem with a neural drift the values of a linear `system`, whose unit of time
/// is `gap`, and that model's exact posterior. The network keeps its small random start.
/// Collective.
void start_from_linear(Problem& problem, LinearSystem system, double gap);

}  // namespace hsde
