#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "hsde/options.hpp"
#include "readers/table/table.hpp"

namespace hsde {

/// The columns of a table that a key of the deck takes, and that are therefore no channels.
struct KeyColumns {
  /// Gives `column` to `key`, and returns it. Refuses if another key has it.
  Index claim(const Table& table, Index column, std::string_view key);
  [[nodiscard]] bool has(Index column) const { return key_of.contains(column); }
  /// The columns that no key has, but for empty ones and those that number the rows.
  [[nodiscard]] std::vector<Index> others(const Table& table) const;
  /// Whether the row has measurements, and is not a dose or another event of a NONMEM table.
  [[nodiscard]] bool is_observation(const Table& table, Index row) const;

  std::vector<Index> time;  // one, or the parts of a date; none with data.time_step
  std::optional<Index> trial;
  std::optional<Index> exposure;
  std::optional<Index> variable;             // of a long table; or the unit of a list of events
  std::optional<Index> value;                // of a long table
  std::optional<Index> start, end;           // of a list of events
  std::vector<std::optional<Index>> inputs;  // [U]; none for a variable of a long table
  std::vector<Index> event_flags;            // not zero in a row that is no observation
  std::map<Index, std::string_view> key_of;
};

/// What data.time names, as a list.
[[nodiscard]] std::vector<Column> time_columns(const DataOptions& options);

/// The columns that `options` names, and the trial's by default.
[[nodiscard]] KeyColumns find_key_columns(const Table& table, const DataOptions& options,
                                          const Notify& notify);

/// Tells of the other columns of a table in which only key columns matter.
void report_unused_columns(const Table& table, const KeyColumns& columns, const Notify& notify);

/// Adds to `columns` those of a list of events that the deck does not name: the time, and perhaps
/// the unit and the ends of the trial.
void find_event_columns(const Table& table, const DataOptions& options, KeyColumns& columns,
                        const Notify& notify);

}  // namespace hsde
