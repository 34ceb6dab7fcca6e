#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "hsde/options.hpp"
#include "model/units.hpp"

namespace hsde {

/// What the starting values are made from. But for the first two, it is of standardised channels.
struct DataMoments {
  double typical_gap = 1;
  Standardization channels;
  std::vector<double> correlation;  // [D, D]; empty for the identity
  std::vector<double> roughness;    // [D] the mean square change from one value to the next
  double rows_a_gap = 1;  // above 1 for dense data, whose "gap" is the length of an element
  double exposure = 1;    // of a typical count, in the user's units
  Standardization inputs{};
  Standardization at_exposure{};  // of the values, brought to the typical exposure; or empty
};

/// Where a fit starts, wherever the deck does not say; in internal units.
struct StartingPoint {
  Units units;
  std::vector<double> readout, readout_offset;  // [D, K], [D]
  std::vector<double> noise;                    // [D]
  std::vector<double> center;                   // [K] the states at the mean of the data
  std::vector<double> diffusion;                // [K]
  std::vector<double> quadratic;  // [K, K, K] of the drift, in the user's units; or empty
  double exposure = 1;            // of a typical count, in the user's units
  std::vector<double> ceiling, ceiling_prior;  // [D], [2, D], of counts that have one
  std::int64_t seed = 0;

  // A row y of the data suggests the states `projection` y + `projection_offset`, give or take
  // `state_sd`. Only the first `seen_states` are told by one row.
  std::vector<double> projection, projection_offset;  // [K, D], [K]
  std::vector<double> state_sd;                       // [K]
  Index seen_states = 0;
  double farthest_guess = HUGE_VAL;  // from zero
};

/// Whether the read-out is neither given nor the identity, but starts from principal components.
[[nodiscard]] bool starts_from_components(const ModelOptions& options, Index channels);

/// For channels that are linear in the states, but for noise.
[[nodiscard]] StartingPoint linear_starting_point(const ModelOptions& options,
                                                  const DataMoments& data, std::int64_t seed);

}  // namespace hsde
