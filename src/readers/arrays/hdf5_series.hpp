#pragma once

#include "base/index.hpp"
#include "hsde/options.hpp"
#include "hsde/series.hpp"

namespace hsde {

/// Reads only part `part` of `parts` of the rows of the HDF5 files `options.path`, laid end to end,
/// and applies the transform. `trials` lists the ids that this part has.
[[nodiscard]] Series read_hdf5_series(const DataOptions& options, Index part, Index parts);

}  // namespace hsde
