#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "hsde/options.hpp"
#include "model/units.hpp"

namespace hsde {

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

}  // namespace hsde
