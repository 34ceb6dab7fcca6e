#include "readers/table/key_columns.hpp"

#include <algorithm>

#include "base/spelling.hpp"
#include "readers/table/cell.hpp"

namespace hsde {
namespace {

/// Whether the column holds only words and whole numbers.
bool holds_ids(const Table& table, Index column) {
  for (Index row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.cell(row, column);
    if (!parse_whole_number(cell, table.decimal_mark()) && is_value(cell)) return false;
  }
  return true;
}

/// In lower case, without a unit in brackets, and with underscores for spaces.
std::string bare_name(std::string_view name) {
  std::string bare = lower_case(trim(name.substr(0, name.find_first_of("(["))));
  std::ranges::replace(bare, ' ', '_');
  return bare;
}

}  // namespace

Index KeyColumns::claim(const Table& table, Index column, std::string_view key) {
  const auto [entry, is_new] = key_of.try_emplace(column, key);
  if (is_new) return column;
  const std::string name = excerpt(table.name(column));
  if (entry->second == key) refuse("{}: {} has {} twice. Name it once.", table.file(), key, name);
  refuse("{}: {} and {} both name {}. Change one of them.", table.file(), entry->second, key, name);
}

std::vector<Index> KeyColumns::others(const Table& table) const {
  std::vector<Index> columns;
  for (Index column = 0; column < table.columns(); ++column) {
    if (has(column) || table.numbers_the_rows(column) || table.is_empty(column)) continue;
    columns.push_back(column);
  }
  return columns;
}

KeyColumns find_key_columns(const Table& table, const DataOptions& options) {
  KeyColumns columns;
  const auto take = [&](const std::optional<Column>& column, std::string_view key) {
    return column ? std::optional(columns.claim(table, table.find(*column, key), key))
                  : std::nullopt;
  };
  columns.time = take(options.time, "data.time");
  columns.trial = take(options.trial, "data.trial");
  columns.exposure = take(options.exposure, "data.exposure");
  columns.variable =
      options.bin ? take(options.unit, "data.unit") : take(options.variable, "data.variable");
  columns.value = take(options.value, "data.value");
  for (const Column& input : options.inputs.columns) {
    const auto* name = std::get_if<std::string>(&input);
    const bool is_variable = options.variable && name != nullptr && !table.has(*name);
    columns.inputs.push_back(is_variable ? std::nullopt : take(input, "data.inputs.columns"));
  }
  if (!columns.trial && table.has("trial") && !columns.has(table.find("trial", "data.trial"))) {
    columns.trial = take("trial", "data.trial");
  }
  return columns;
}

void report_unused_columns(const Table& table, const KeyColumns& columns, const Notify& notify) {
  std::vector<std::string> names;
  for (const Index column : columns.others(table)) names.push_back(excerpt(table.name(column)));
  if (names.empty()) return;
  notify(fmt::format("{}: left out the column(s) {}.", table.file(), list_briefly(names)));
}

void find_event_columns(const Table& table, const DataOptions& options, KeyColumns& columns,
                        const Notify& notify) {
  const auto take = [&](std::optional<Index>& slot, std::string_view key, std::string_view role,
                        const std::function<bool(Index)>& test) {
    if (slot) return;
    slot = table.only_column(columns.others(table), test, role, fmt::format("Set {}", key));
    if (slot) columns.claim(table, *slot, key);
  };
  const auto is_named = [&](std::vector<std::string_view> names) {
    return [&table, names = std::move(names)](Index column) {
      return std::ranges::find(names, bare_name(table.name(column))) != names.end();
    };
  };
  const auto is_id = [&](Index column) { return holds_ids(table, column); };

  if (options.start.empty()) {
    take(columns.start, "data.start", "the start",
         is_named({"start", "start_time", "trial_start"}));
  }
  if (options.end.empty()) {
    take(columns.end, "data.end", "the end",
         is_named({"end", "end_time", "trial_end", "stop", "stop_time"}));
  }
  take(columns.variable, "data.unit", "the unit",
       is_named({"unit", "unit_id", "neuron", "neuron_id", "cluster", "cluster_id", "cell"}));
  for (const TimeLikeness likeness : {TimeLikeness::plain, TimeLikeness::loose}) {
    take(columns.time, "data.time", "the time",
         [&](Index column) { return time_likeness(table.name(column)) == likeness; });
  }
  const bool one_left = columns.others(table).size() == 1;
  take(columns.time, "data.time", "the time", [&](Index c) { return one_left || !is_id(c); });
  if (!columns.time) {
    refuse("{}: no column is named like a time, or has fractions. Set data.time and data.unit.",
           table.file());
  }
  if (columns.variable) return;
  take(columns.variable, "data.unit", "the unit", is_id);
  if (columns.variable) {
    notify(fmt::format("{}: {} is taken for the unit, and {} for the time.", table.file(),
                       excerpt(table.name(*columns.variable)), excerpt(table.name(*columns.time))));
  }
}

}  // namespace hsde
