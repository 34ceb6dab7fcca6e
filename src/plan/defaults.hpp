#pragma once

#include "data/dataset.hpp"
#include "hsde/options.hpp"
#include "posterior/mesh.hpp"

namespace hsde {

/// A row costs the Kalman filter the cube of its channels, so beyond these it must be asked for.
inline constexpr Index most_exact_channels = 64;

/// The trials of `data` that have rows to fit. It points into `data`.
[[nodiscard]] TrialTimes trial_times_of(const Dataset& data, double typical_gap);

/// The times in each element of `degree`, for a deterministic loss.
[[nodiscard]] inline int fixed_times(const ModelOptions& model, int degree) {
  const bool linear = model.drift.kind == "linear";  // cheap, and expected to be exact
  return linear ? 4 * degree + 4 : 2 * degree + 1;
}

/// `options`, with a value from the data wherever it has none. Nothing depends on absolute units,
/// or on the number of ranks.
[[nodiscard]] Options with_defaults(Options options, const TrialTimes& trial_times, Index channels);

}  // namespace hsde
