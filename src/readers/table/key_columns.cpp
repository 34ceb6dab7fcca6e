#include "readers/table/key_columns.hpp"

#include "readers/table/cell.hpp"
#include "readers/table/census.hpp"

namespace hsde {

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

}  // namespace hsde
