#include <utility>

#include "data/dates.hpp"
#include "data/limits.hpp"
#include "io/hdf5_reader.hpp"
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

DataOptions options_for(const std::filesystem::path& path) {
  DataOptions options;
  options.path = {path};
  return options;
}

Series as_inputs(Series series, const std::filesystem::path& path) {
  if (series.trials.size() > 1) refuse_trials(path);
  check_input_values(std::ssize(series.time), std::ssize(series.channels), path.string());
  Series inputs;
  inputs.time = std::move(series.time);
  inputs.inputs = std::move(series.channels);
  inputs.input_values = std::move(series.values);
  return inputs;
}

Series read_hdf5_inputs(const std::filesystem::path& path) {
  if (const Hdf5Reader file(path, Hdf5Reader::Origin::user); file.has("values")) {
    const std::vector<Index> shape = file.shape("values");
    if (!shape.empty())
      check_input_values(shape[0], shape.size() > 1 ? shape[1] : 1, path.string());
  }
  return as_inputs(read_hdf5_series(options_for(path), 0, 1), path);
}

RowKeys read_clock(const Table& table, const DataOptions& data, const Notify& notify) {
  RowKeys keys{};
  keys.trial.resize(table.rows());
  const auto* name = data.time ? std::get_if<std::string>(&*data.time) : nullptr;
  const Index column = name != nullptr && table.has(*name)
                           ? table.find(*name, "data.time")
                           : default_time_column(table, keys, R"(Head the times with "time")");
  keys.columns.time = keys.columns.claim(table, column, "data.time");
  const bool has_format =
      data.time_format && DateReader::exactly(*data.time_format).read(table.cell(0, column));
  keys.times = read_times(table, column, has_format ? data.time_format : std::nullopt, notify);
  require_times(table, column, keys.times);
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
  check_text_files({path});
  const Table table(path, Table::BlankRows::drop, BareIds::caption, notify);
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
  if (Hdf5Reader::is_hdf5(path)) return read_hdf5_inputs(path);
  if (is_foam_output(path)) return as_inputs(read_foam_series(options_for(path), notify), path);
  return read_table_inputs(path, data, notify);
}

}  // namespace hsde
