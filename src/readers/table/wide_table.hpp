#pragma once

#include <vector>

#include "readers/table/sources.hpp"

namespace hsde {

/// Reads tables with a row for each time and a column for each channel. Rows keep their order.
[[nodiscard]] Series read_wide_tables(const std::vector<Source>& sources,
                                      const DataOptions& options, const Notify& notify);

}  // namespace hsde
