#include "readers/table/wide_table.hpp"

#include <utility>

#include "readers/table/channels.hpp"
#include "readers/table/row_rules.hpp"

namespace hsde {
namespace {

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
  Channels channels = choose_channels(sources, options, notify);
  Series series = empty_series(sources);
  series.channels = std::move(channels.names);
  for (const auto& column : sources[0].keys.columns.inputs) {
    series.inputs.push_back(sources[0].table.name(*column));
  }
  std::size_t rows = 0;
  for (const Source& source : sources) rows += source.table.rows();
  series.time.reserve(rows);
  series.trial.reserve(rows);
  series.values.reserve(rows * series.channels.size());

  for (std::size_t s = 0; s < sources.size(); ++s) {
    append_rows(sources[s], channels.roles[s].channels, rules, series);
    check_repeated_times(sources[s].table, sources[s].keys, channels.roles[s].text, notify);
  }
  return series;
}

}  // namespace hsde
