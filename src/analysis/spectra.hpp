#pragma once

#include <cstdint>

#include "data/dataset.hpp"
#include "linalg/dense.hpp"
#include "model/model.hpp"

namespace hsde {

/// Of each transformed channel, in the user's units.
struct SecondMoments {
  Matrix autocorrelation;  // [D, lags]; NaN at a lag that no two rows have
  Matrix spectrum;         // [D, frequencies]; one-sided, so its integral is the variance
};

struct Spectra {
  Numbers lags, frequencies;  // empty if the trials are too short
  SecondMoments data, model;
  Index paths = 0, diverged = 0;  // of all trials
};

/// Simulates the model at the data's times, with its noise and the data's missing cells, and puts
/// both through one estimator. Ranks share trials and paths. Collective.
[[nodiscard]] Spectra compare_spectra(const Model& model, const Dataset& data, std::int64_t seed);

}  // namespace hsde
