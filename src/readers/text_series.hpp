#pragma once

#include "base/fail.hpp"
#include "hsde/options.hpp"
#include "hsde/series.hpp"

namespace hsde {

/// Reads the tables, lists of events or OpenFOAM output of `options.path`, and applies
/// `options.transform`. With several files, each is a trial. `trials` and `trial` are always
/// filled.
[[nodiscard]] Series read_text_series(const DataOptions& options, const Notify& notify);

}  // namespace hsde
