#pragma once

#include <vector>

#include "readers/table/sources.hpp"

namespace hsde {

/// Reads tables with a row for each value, whose channel the column `data.variable` names. A
/// variable that is given twice at a time makes a second row of the series.
[[nodiscard]] Series read_long_tables(std::vector<Source> sources, const DataOptions& options,
                                      const Notify& notify);

}  // namespace hsde
