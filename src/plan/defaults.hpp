#pragma once

#include "data/dataset.hpp"
#include "hsde/options.hpp"
#include "posterior/mesh.hpp"

namespace hsde {

inline constexpr Index most_default_states = 64;

/// The trials of `data` that have rows to fit. It points into `data`.
[[nodiscard]] TrialTimes trial_times_of(const Dataset& data, double typical_gap);

/// `options`, with a value from the data wherever it has none. Nothing depends on absolute units,
/// or on the number of ranks.
[[nodiscard]] Options with_defaults(Options options, const TrialTimes& trial_times, Index channels);

}  // namespace hsde
