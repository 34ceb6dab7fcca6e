#pragma once

#include <functional>
#include <span>
#include <vector>

#include "data/dataset.hpp"
#include "filter/gaussian.hpp"
#include "linear/system.hpp"
#include "model/model.hpp"
#include "objective/posterior_table.hpp"

// The exact posterior of a linear Gaussian model, given the fitted rows. Trials are numbered among
// those that have such rows. All of it is collective.

namespace hsde {

/// This rank's rows of the table: one for each distinct time of a fitted row.
[[nodiscard]] PosteriorTable smooth(const LinearSystem& system, const Units& units,
                                    const Dataset& data);
[[nodiscard]] PosteriorTable smooth(const Model& model, const Dataset& data);

struct TrialTime {
  Index trial = 0;
  double time = 0;  // in typical gaps since the trial began; it may lie beyond the last row
};

/// The posterior at each of this rank's `points`, in internal units. They may come in any order.
[[nodiscard]] std::vector<Gaussian> smooth_at(const LinearSystem& system, const Units& units,
                                              const Dataset& data,
                                              std::span<const TrialTime> points);
[[nodiscard]] std::vector<Gaussian> smooth_at(const Model& model, const Dataset& data,
                                              std::span<const TrialTime> points);

/// Receives the states [K], in internal units, of the paths from `first_path` on at time `record`.
using TakeStates = std::function<void(Index first_path, Index record, ConstLanes<double> states)>;

/// Draws this rank's `paths` of one trial's posterior at `times`, which rise, are the same on all
/// ranks, and are in typical gaps since the trial began. Every rank walks the whole trial, and
/// holds only a stretch of it at a time. A path depends on its number, and not on the ranks.
void draw_posterior(const LinearSystem& system, const Units& units, const Dataset& data,
                    Index trial, Range paths, std::span<const double> times, std::int64_t seed,
                    const TakeStates& take);
void draw_posterior(const Model& model, const Dataset& data, Index trial, Range paths,
                    std::span<const double> times, std::int64_t seed, const TakeStates& take);

}  // namespace hsde
