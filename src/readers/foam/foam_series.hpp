#pragma once

#include "base/fail.hpp"
#include "hsde/options.hpp"
#include "hsde/series.hpp"

namespace hsde {

/// Reads the OpenFOAM probes, forces or force coefficients of `options.path`, with their restarts
/// merged and their fields side by side, and applies the transform.
[[nodiscard]] Series read_foam_series(const DataOptions& options, const Notify& notify);

}  // namespace hsde
