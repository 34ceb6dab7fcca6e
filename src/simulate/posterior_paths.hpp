#pragma once

#include <functional>
#include <span>

#include "inference/problem.hpp"

namespace hsde {

/// Receives the states [K], in internal units, of the paths from `first_path` on at time `record`.
using RecordStates = std::function<void(Index first_path, Index record, ConstLanes<double> states)>;

/// Simulates `paths` of the posterior of one of the fitted trials, with its own drift.
/// `times` rise, in typical gaps since the trial began. Every rank walks the whole trial with paths
/// of its own, and holds only a stretch of the posterior at a time. Collective.
void simulate_posterior(const Problem& problem, Index trial, Range paths,
                        std::span<const double> times, std::int64_t seed,
                        const RecordStates& record);

}  // namespace hsde
