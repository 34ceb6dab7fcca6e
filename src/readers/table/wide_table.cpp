#include <map>
#include <set>

#include "data/names.hpp"
#include "readers/formats.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/census.hpp"
#include "readers/table/row_rules.hpp"

namespace hsde {
namespace {

std::string_view objection_to(const Table& table, Index column, const DataOptions& options) {
  if (table.numbers_the_rows(column)) return "row numbers";
  if (options.time_step && time_likeness(table.name(column)) == TimeLikeness::plain) return "times";
  return {};
}

/// The columns of all the files, matched by name.
std::vector<ChannelCandidate> pool_columns(const std::vector<Source>& sources,
                                           const std::vector<std::vector<Census>>& census,
                                           const DataOptions& options) {
  std::vector<ChannelCandidate> pool;
  std::map<std::string, std::size_t> place_of;
  const Table& first = sources.front().table;
  for (std::size_t s = 0; s < sources.size(); ++s) {
    const Table& table = sources[s].table;
    for (Index column = 0; column < table.columns(); ++column) {
      if (sources[s].keys.columns.has(column)) continue;
      std::string name = table.name(column);
      if (s > 0 && first.has(name)) name = first.name(first.find(name, "data.channels"));
      const auto [place, is_new] = place_of.try_emplace(name, pool.size());
      if (is_new) pool.push_back({name, {}, objection_to(table, column, options)});
      pool[place->second].census.add(census[s][column]);
    }
  }
  return pool;
}

std::vector<Index> find_channels(const Source& source, const std::vector<Column>& channels) {
  const Table& table = source.table;
  std::vector<Index> columns;
  std::set<std::string> names;
  for (const Column& channel : channels) {
    const Index column = table.find(channel, "data.channels");
    if (source.keys.columns.has(column)) {
      refuse("{}: {} serves as {}, and cannot be in data.channels too. Remove it there.",
             table.file(), excerpt(table.name(column)), source.keys.columns.key_of.at(column));
    }
    if (!names.insert(table.name(column)).second) {
      refuse("{}: data.channels has {} twice. Remove one, or rename one of the columns.",
             table.file(), excerpt(table.name(column)));
    }
    columns.push_back(column);
  }
  return columns;
}

void append_rows(const Source& source, const std::vector<Index>& channels, const RowRules& rules,
                 Series& series) {
  const Table& table = source.table;
  const KeyColumns& columns = source.keys.columns;
  for (Index row = 0; row < table.rows(); ++row) {
    series.trial.push_back(source.trial(row));
    series.time.push_back(source.time(row));
    for (const Index column : channels) series.values.push_back(table.number(row, column));
    for (const auto& column : columns.inputs) {
      series.input_values.push_back(table.finite_number(row, *column));
    }
    std::optional<double> exposure;
    if (columns.exposure) {
      exposure = series.exposure.emplace_back(table.number(row, *columns.exposure));
    }
    const auto values = std::span(series.values).last(channels.size());
    if (const auto flaw = rules.apply(values, source.time(row), exposure)) {
      const Index column = flaw->channel ? channels[*flaw->channel] : *columns.exposure;
      refuse("{}: {}", table.where(row, column), flaw->objection);
    }
  }
}

}  // namespace

Series read_wide_tables(const std::vector<Source>& sources, const DataOptions& options,
                        const Notify& notify) {
  const RowRules rules(options);
  std::vector<std::vector<Census>> census;
  census.reserve(sources.size());
  std::size_t rows = 0;
  for (const Source& source : sources) {
    census.push_back(take_census(source.table, source.keys.columns));
    rows += source.table.rows();
  }

  // By default, the channels are the numeric columns that vary over the sources.
  const Table& first = sources.front().table;
  const std::vector<Column> wanted =
      options.channels.empty()
          ? default_channels(pool_columns(sources, census, options), first.file(), notify)
          : expand_ranges(options.channels, first.names());
  std::vector<std::vector<Index>> channels;  // [sources][D] the column of each
  channels.reserve(sources.size());
  for (const Source& source : sources) channels.push_back(find_channels(source, wanted));

  Series series = empty_series(sources);
  for (const Index column : channels[0]) series.channels.push_back(first.name(column));
  for (const auto& column : sources[0].keys.columns.inputs) {
    series.inputs.push_back(first.name(*column));
  }
  series.time.reserve(rows);
  series.trial.reserve(rows);
  series.values.reserve(rows * series.channels.size());
  for (std::size_t s = 0; s < sources.size(); ++s) {
    append_rows(sources[s], channels[s], rules, series);
    check_repeated_times(sources[s].table, sources[s].keys, text_columns(census[s]), notify);
  }
  return series;
}

}  // namespace hsde
