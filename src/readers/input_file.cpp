#include <algorithm>
#include <utility>

#include "data/dates.hpp"
#include "data/limits.hpp"
#include "readers/arrays/array_file.hpp"
#include "readers/foam/foam_folders.hpp"
#include "readers/formats.hpp"
#include "readers/table/census.hpp"
#include "readers/table/row_keys.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

[[noreturn]] void refuse_trials(const std::filesystem::path& path) {
  refuse(
      "{} has trials, but all trials share a file of inputs. Put inputs that differ by trial in "
      "the data, and name them in data.inputs.columns.",
      path.string());
}

DataOptions options_for(const std::filesystem::path& path, const DataOptions& data) {
  DataOptions options;
  options.encoding = data.encoding;
  options.missing.words = data.missing.words;
  options.path = {path};
  return options;
}

Series as_inputs(Series series, const std::filesystem::path& path) {
  if (series.trials.size() > 1) refuse_trials(path);
  check_input_values(std::ssize(series.time), std::ssize(series.channels), path.string());
  Series inputs;
  inputs.time = std::move(series.time);
  inputs.dated = series.dated;
  inputs.inputs = std::move(series.channels);
  inputs.input_values = std::move(series.values);
  return inputs;
}

RowKeys read_clock(const Table& table, const DataOptions& data, const Notify& notify) {
  RowKeys keys{};
  keys.trial.resize(table.rows());
  const std::vector<Column> given = time_columns(data);
  const auto is_here = [&](const Column& column) {
    const auto* name = std::get_if<std::string>(&column);
    return name != nullptr && table.has(*name);
  };
  std::vector<Index>& time = keys.columns.time;
  for (const Column& column : std::ranges::all_of(given, is_here) ? given : std::vector<Column>()) {
    time.push_back(keys.columns.claim(table, table.find(column, "data.time"), "data.time"));
  }
  find_time(table, keys, R"(Head the times with "time")");
  const bool has_format =
      data.time_format && DateReader::exactly(*data.time_format).read(joined_cells(table, 0, time));
  keys.times = read_times(table, time, has_format ? data.time_format : std::nullopt, notify);
  require_times(table, time[0], keys.times);
  check_one_series(table, keys, {}, notify);
  return keys;
}

std::vector<Index> input_columns(const Table& table, const RowKeys& keys, const Notify& notify) {
  const std::vector<Census> census = take_census(table, keys.columns);
  std::vector<Index> columns;
  std::vector<ChannelCandidate> pool;
  for (Index column = 0; column < table.columns(); ++column) {
    if (keys.columns.has(column)) continue;
    columns.push_back(column);
    pool.push_back(
        {table.name(column), census[column], table.numbers_the_rows(column) ? "row numbers" : ""});
  }
  Sifted sifted = sift(pool, Constants::keep);
  if (sifted.kept.empty()) {
    refuse("{} has no column of numbers beside the time. Give each input a column.", table.file());
  }
  if (!sifted.left_out.empty()) {
    notify(fmt::format("{}: left out {}.", table.file(), sifted.left_out));
  }
  for (Index& kept : sifted.kept) kept = columns[kept];
  return std::move(sifted.kept);
}

Series read_table_inputs(const std::filesystem::path& path, const DataOptions& data,
                         const Notify& notify) {
  check_text_files({path}, data.texts);
  const Table table(path.string(), read_text_file(path, data.encoding, data.texts),
                    options_for(path, data), notify);
  if (table.has("trial")) refuse_trials(path);
  RowKeys keys = read_clock(table, data, notify);
  const std::vector<Index> columns = input_columns(table, keys, notify);
  check_input_values(table.rows(), std::ssize(columns), table.file());

  Series series;
  series.time = std::move(keys.times.values);
  series.dated = keys.times.dated;
  for (const Index column : columns) {
    // "column 2" would not tell the inputs of two files apart.
    const std::string number = columns.size() > 1 ? fmt::format("_{}", column + 1) : "";
    series.inputs.push_back(table.is_named(column) ? table.name(column)
                                                   : path.stem().string() + number);
  }
  for (Index row = 0; row < table.rows(); ++row) {
    for (const Index column : columns) {
      series.input_values.push_back(table.finite_number(row, column));
    }
  }
  return series;
}

}  // namespace

Series read_input_file(const std::filesystem::path& path, const DataOptions& data,
                       const Notify& notify) {
  if (is_in_memory(path, data.texts)) return read_table_inputs(path, data, notify);
  const DataOptions options = options_for(path, data);
  if (is_array_file(path))
    return as_inputs(read_array_series(options, 0, 1, max_input_values), path);
  if (is_foam_output(path)) return as_inputs(read_foam_series(options, notify), path);
  return read_table_inputs(path, data, notify);
}

}  // namespace hsde
