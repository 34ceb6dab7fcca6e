#pragma once

#include <cstdint>

#include "data/dataset.hpp"
#include "hsde/scores.hpp"
#include "model/model.hpp"

namespace hsde {

/// Simulates the model at the data's times, with its noise and the data's missing cells, and puts
/// both through one estimator. Ranks share trials and paths. Collective.
[[nodiscard]] Spectra compare_spectra(const Model& model, const Dataset& data, std::int64_t seed);

}  // namespace hsde
