#include "readers/table/key_columns.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "base/spelling.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/clock.hpp"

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

/// Whether the column has several ids, on every row, and most of them more than once.
bool groups_rows(const Table& table, Index column) {
  std::unordered_set<std::string_view> ids;
  for (Index row = 0; row < table.rows(); ++row) ids.insert(table.cell(row, column));
  return ids.size() > 1 && 2 * std::ssize(ids) <= table.rows() && !ids.contains("");
}

void find_default_trial(const Table& table, const DataOptions& options, KeyColumns& columns,
                        const Notify& notify) {
  if (table.has("trial") && !columns.has(table.find("trial", "data.trial"))) {
    columns.trial = columns.claim(table, table.find("trial", "data.trial"), "data.trial");
    return;
  }
  for (Index column = 0; column < table.columns() && !options.bin; ++column) {
    const std::string name = table.name(column);
    // In a long table, a bare "id" may be that of a visit.
    const bool is_id = (is_one_of(name, "id") && !options.variable) ||
                       is_one_of(name,
                                 "trial_id subject subject_id subj patient patient_id participant "
                                 "participant_id individual animal animal_id");
    if (!is_id || columns.has(column) || std::ranges::count(options.channels, Column(name)) > 0 ||
        !groups_rows(table, column)) {
      continue;
    }
    columns.trial = columns.claim(table, column, "data.trial");
    notify(fmt::format("{}: each value of {} is a trial.", table.file(), excerpt(name)));
    return;
  }
}

void find_event_flags(const Table& table, const DataOptions& options, KeyColumns& columns,
                      const Notify& notify) {
  std::vector<std::string> names;
  for (const char* name : {"MDV", "EVID", "AMT"}) {
    // An amount may be a measurement in any other table.
    if (!table.has(name) || (name[0] == 'A' && names.empty() && !table.has("DV"))) continue;
    columns.event_flags.push_back(table.find(name, "the events"));
    names.emplace_back(name);
  }
  if (names.empty()) return;
  notify(fmt::format(
      "{}: a row whose {} is not 0 is no observation.{}", table.file(), fmt::join(names, " or "),
      options.inputs.doses.empty() ? " Doses are not modelled: that takes model.equations." : ""));
  for (const char* name : {"ADDL", "SS", "RATE"}) {
    for (Index row = 0; !options.inputs.doses.empty() && table.has(name) && row < table.rows();
         ++row) {
      const Index column = table.find(name, "the doses");
      if (!(std::abs(table.number(row, column)) > 0)) continue;
      refuse(
          "{}: hsde does not read {}. Give each dose a row, and an infusion as an input of its "
          "rate.",
          table.where(row, column), name);
    }
  }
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

bool KeyColumns::is_observation(const Table& table, Index row) const {
  return std::ranges::none_of(
      event_flags, [&](Index column) { return std::abs(table.number(row, column)) > 0; });
}

std::vector<Column> time_columns(const DataOptions& options) {
  if (!options.time) return {};
  return std::visit([](const auto& given) { return std::vector<Column>{given}; }, *options.time);
}

KeyColumns find_key_columns(const Table& table, const DataOptions& options, const Notify& notify) {
  KeyColumns columns;
  const auto take = [&](const std::optional<Column>& column, std::string_view key) {
    return column ? std::optional(columns.claim(table, table.find(*column, key), key))
                  : std::nullopt;
  };
  for (const Column& part : time_columns(options)) columns.time.push_back(*take(part, "data.time"));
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
  if (!columns.trial) find_default_trial(table, options, columns, notify);
  if (!options.bin) find_event_flags(table, options, columns, notify);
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
  const auto is_named = [&](std::string_view names) {
    return [&table, names](Index column) { return is_one_of(table.name(column), names); };
  };
  const auto is_id = [&](Index column) { return holds_ids(table, column); };

  if (options.start.empty()) {
    take(columns.start, "data.start", "the start", is_named("start start_time trial_start"));
  }
  if (options.end.empty()) {
    take(columns.end, "data.end", "the end", is_named("end end_time trial_end stop stop_time"));
  }
  take(columns.variable, "data.unit", "the unit",
       is_named("unit unit_id neuron neuron_id cluster cluster_id cell"));
  if (columns.time.empty()) {
    columns.time = find_date_parts(table, columns.others(table));
    for (const Index part : columns.time) columns.claim(table, part, "data.time");
  }
  std::optional<Index> time = columns.time.empty() ? std::nullopt : std::optional(columns.time[0]);
  for (const TimeLikeness likeness : {TimeLikeness::plain, TimeLikeness::loose}) {
    take(time, "data.time", "the time",
         [&](Index column) { return time_likeness(table.name(column)) == likeness; });
  }
  const bool one_left = columns.others(table).size() == 1;
  take(time, "data.time", "the time", [&](Index c) { return one_left || !is_id(c); });
  if (!time) {
    refuse("{}: no column is named like a time, or has fractions. Set data.time and data.unit.",
           table.file());
  }
  if (columns.time.empty()) columns.time = {*time};
  if (columns.variable) return;
  take(columns.variable, "data.unit", "the unit", is_id);
  if (columns.variable) {
    notify(fmt::format("{}: {} is taken for the unit, and {} for the time.", table.file(),
                       excerpt(table.name(*columns.variable)), excerpt(table.name(*time))));
  }
}

}  // namespace hsde
