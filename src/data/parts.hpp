#pragma once

#include "data/dataset.hpp"

// The parts of the data on which models are compared. Nothing here communicates.

namespace hsde {

[[nodiscard]] Index fitted_rows(const Dataset& data);

/// At most about `rows` of the fitted rows: the beginnings of trials that are spread evenly.
[[nodiscard]] Dataset part_of(const Dataset& data, Index rows);

/// The same rows, with about a quarter held out: whole trials if their lengths allow it, since a
/// forecast is then tried on all that a trial goes through; else the end of each.
[[nodiscard]] Dataset hold_out_quarter(const Dataset& part);

}  // namespace hsde
