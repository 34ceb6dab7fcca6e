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
#include "readers/table/clock.hpp"
#include "readers/table/key_columns.hpp"
#include "readers/table/table.hpp"

// The trial and the time of each row of a table.

namespace hsde {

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

/// Gives `keys` the default columns of the time, unless it has some: the parts of a date, or the
/// one that is named or written like a time; else the first, if it rises in each trial. Refuses
/// with `remedy` if there is none, or a choice.
void find_time(const Table& table, RowKeys& keys, std::string_view remedy);

/// Whether the column never falls within a trial, and mostly rises: an id would mostly repeat.
[[nodiscard]] bool rises(const Table& table, Index column, const RowKeys& keys);

/// The rows by trial, time and `variable` [rows], if that is given. Ties keep their order.
[[nodiscard]] std::vector<Index> rows_in_order(const RowKeys& keys,
                                               std::span<const Index> variable = {});

/// Looks for separate series that would be sorted into one, among the rows of each trial and
/// `variable`. Refuses if a column shows them: one of `text_columns` differs at a repeated time, or
/// one changes just where the time steps back. Else tells of many repeats, and of any step back.
void check_one_series(const Table& table, const RowKeys& keys,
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
