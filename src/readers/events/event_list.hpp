#pragma once

#include <vector>

#include "readers/table/sources.hpp"

namespace hsde {

/// Reads tables with a row for each event, and counts the events of each unit in bins of
/// `data.bin`. A row of the series has the middle of its bin as time, and the width as exposure.
[[nodiscard]] Series read_event_lists(const std::vector<Source>& sources,
                                      const DataOptions& options, const Notify& notify);

}  // namespace hsde
