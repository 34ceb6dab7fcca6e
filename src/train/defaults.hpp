#pragma once

#include "data/dataset.hpp"
#include "hsde/options.hpp"
#include "model/model.hpp"
#include "posterior/mesh.hpp"

namespace hsde {

/// The trials of `data` that have rows to fit. It points into `data`.
[[nodiscard]] Schedule schedule_of(const Dataset& data, double typical_gap);

/// `options`, with a value from the data wherever it has none. Nothing depends on absolute units,
/// or on the number of ranks.
[[nodiscard]] Options with_defaults(Options options, const Schedule& schedule, Index channels);

/// The fixed times that an element needs where the model's rows are so precise that the path cost
/// spikes beside them. With fewer, an optimiser lowers the loss between them and spoils the nELBO.
[[nodiscard]] int times_for_spikes(const Model& model, int degree);

}  // namespace hsde
