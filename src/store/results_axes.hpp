#pragma once

#include "data/dataset.hpp"
#include "io/hdf5_writer.hpp"

namespace hsde {

/// Adds the scales of results.h5, and names the axes of its arrays. Collective.
void label_results(Hdf5Writer& file, const Dataset& data, Index states);

}  // namespace hsde
