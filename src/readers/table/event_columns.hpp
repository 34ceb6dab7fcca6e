#pragma once

#include "base/fail.hpp"
#include "hsde/options.hpp"
#include "readers/table/key_columns.hpp"
#include "readers/table/table.hpp"

namespace hsde {

/// Adds to `columns` those of a list of events that the deck does not name: the time, and perhaps
/// the unit and the ends of the trial.
void find_event_columns(const Table& table, const DataOptions& options, KeyColumns& columns,
                        const Notify& notify);

}  // namespace hsde
