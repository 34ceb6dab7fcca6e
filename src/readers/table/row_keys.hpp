#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "hsde/options.hpp"
#include "readers/table/key_columns.hpp"
#include "readers/table/table.hpp"

// The trial and the time of each row of a table.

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

/// The trial and the time of each row of a table, and the columns that gave them.
struct RowKeys {
  KeyColumns columns;
  std::vector<std::string> trials{"0"};  // in order of first appearance
  std::vector<std::int64_t> trial{};     // [rows] index into `trials`
  Times times{};                         // only a list of events may have rows without one
};

/// Reads the trials and the times; if `columns` has no time, from the default column.
[[nodiscard]] RowKeys read_row_keys(const Table& table, KeyColumns columns,
                                    const DataOptions& options, const Notify& notify);

/// The column that is named or written like a time; else the first, if it rises in each trial of
/// `keys`. Refuses with `remedy` if there is none, or a choice.
[[nodiscard]] Index default_time_column(const Table& table, const RowKeys& keys,
                                        std::string_view remedy);

/// The rows by trial, time and `variable` [rows], if that is given. Ties keep their order.
[[nodiscard]] std::vector<Index> rows_in_order(const RowKeys& keys,
                                               std::span<const Index> variable = {});

/// Refuses a repeated time of one trial and `variable` at which one of `text_columns` differs: such
/// rows are separate series, which would otherwise be fitted as one.
void check_repeated_times(const Table& table, const RowKeys& keys,
                          const std::vector<Index>& text_columns, const Notify& notify,
                          std::span<const Index> variable = {});

/// Calls `visit` on each run of consecutive `items` that have the same `key`.
template <class Item, class Key, class Visit>
void for_each_run(std::span<Item> items, Key key, Visit visit) {
  for (auto first = items.begin(); first != items.end();) {
    const auto last = std::find_if(first + 1, items.end(), [&](const Item& item) {
      return std::invoke(key, item) != std::invoke(key, *first);
    });
    visit(std::span<Item>(first, last));
    first = last;
  }
}

}  // namespace hsde
