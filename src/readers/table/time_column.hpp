#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "readers/table/table.hpp"

namespace hsde {

struct Times {
  std::vector<double> values;  // [rows] finite, or NaN where the cell is missing
  bool dated = false;          // they count days since 1970-01-01
};

/// Reads a column as numbers or as dates; as dates in `format`, if there is one.
[[nodiscard]] Times read_times(const Table& table, Index column,
                               const std::optional<std::string>& format, const Notify& notify);

/// Refuses a row that has no time.
void require_times(const Table& table, Index column, const Times& times);

/// Refuses two clocks, named `first` and `second`, of which only one has dates.
void check_dated_alike(std::string_view first, bool first_dated, std::string_view second,
                       bool second_dated);

}  // namespace hsde
