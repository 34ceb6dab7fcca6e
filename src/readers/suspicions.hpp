#pragma once

#include "data/timeline.hpp"
#include "hsde/series.hpp"
#include "parallel/communicator.hpp"

// Notices on data of any format that were read, but may not be what the user thinks.

namespace hsde {

/// Tells of a number such as 99 or -999 that lies far outside the rest of its channel. Collective.
void mention_missing_marks(const Communicator& comm, const Series& block,
                           const DataOptions& options, const Notify& notify);

/// Tells if the rows of a trial were in neither rising nor falling order of time in `source`.
void mention_sorted_rows(const Timeline& timeline, const std::string& source, const Notify& notify);

}  // namespace hsde
