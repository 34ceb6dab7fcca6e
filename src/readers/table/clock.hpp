#pragma once

#include <optional>
#include <string>
#include <vector>

#include "readers/table/table.hpp"

// From the cells of one column, or of the several that make up a date, to times.

namespace hsde {

struct Times {
  std::vector<double> values;  // [rows] finite, or NaN where a cell is missing
  bool dated = false;          // they count days since 1970-01-01
};

/// The cells of a row, with spaces between them; empty if one is missing.
[[nodiscard]] std::string joined_cells(const Table& table, Index row,
                                       const std::vector<Index>& columns);

/// Those of `columns` that make up a date, coarse to fine; none, unless they are several.
[[nodiscard]] std::vector<Index> find_date_parts(const Table& table,
                                                 const std::vector<Index>& columns);

/// Whether the column is named like a year, a quarter, a month, a day or an hour, and holds one.
[[nodiscard]] bool is_calendar_column(const Table& table, Index column);

/// Reads numbers or dates. A `format` describes the joined cells of `columns`.
[[nodiscard]] Times read_times(const Table& table, const std::vector<Index>& columns,
                               const std::optional<std::string>& format, const Notify& notify);

/// Refuses a row that has no time.
void require_times(const Table& table, Index column, const Times& times);

}  // namespace hsde
