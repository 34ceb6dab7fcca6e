#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "base/cell_value.hpp"
#include "data/limits.hpp"
#include "data/names.hpp"
#include "readers/formats.hpp"
#include "readers/table/bookkeeping.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/census.hpp"
#include "readers/table/row_rules.hpp"

namespace hsde {
namespace {

/// The columns of all the files, matched by name.
std::vector<ChannelCandidate> pool_columns(const std::vector<Source>& sources,
                                           const std::vector<std::vector<Census>>& census) {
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
      if (is_new) pool.push_back({name, {}, bookkeeping_role(sources[s], column)});
      pool[place->second].census.add(census[s][column]);
    }
  }
  return pool;
}

/// Whether the files are parts of one record: each has some of the channels, and no two the same.
bool are_side_by_side(const std::vector<Source>& sources, const std::vector<Column>& channels) {
  const auto has = [](const Source& source, const Column& channel) {
    const auto* name = std::get_if<std::string>(&channel);
    return name != nullptr && source.table.has(*name);
  };
  const auto is_in_one = [&](const Column& channel) {
    return std::ranges::count_if(sources, [&](const Source& s) { return has(s, channel); }) == 1;
  };
  const auto has_some = [&](const Source& source) {
    return std::ranges::any_of(channels, [&](const Column& c) { return has(source, c); });
  };
  return sources.size() > 1 && std::ranges::all_of(channels, is_in_one) &&
         std::ranges::all_of(sources, has_some);
}

constexpr Index elsewhere = -1;  // the column of a channel that another file has

std::vector<Index> find_channels(const Source& source, const std::vector<Column>& channels,
                                 bool side_by_side) {
  const Table& table = source.table;
  std::vector<Index> columns;
  std::set<std::string> names;
  for (const Column& channel : channels) {
    if (side_by_side && !table.has(std::get<std::string>(channel))) {
      columns.push_back(elsewhere);
      continue;
    }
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
    const bool observed = columns.is_observation(table, row);
    for (const Index column : channels) {
      series.values.push_back(observed && column != elsewhere ? table.measurement(row, column)
                                                              : NAN);
    }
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

/// DV is another quantity in each compartment of a NONMEM table.
void check_one_compartment(const Source& source, const std::vector<Census>& census) {
  for (const char* name : {"CMT", "DVID"}) {
    if (source.keys.columns.event_flags.empty() || !source.table.has(name)) continue;
    const Census& values = census[source.table.find(name, "the compartment")];
    if (values.is_empty() || values.is_constant()) continue;
    refuse(R"({} has observations of several {}. Set data.variable = "{}" and data.value = "DV".)",
           source.table.file(), name, name);
  }
}

/// The `stacked` rows of files that are side by side, with those of one trial and time joined.
Series join_rows(const std::vector<Source>& sources, const Series& stacked) {
  Series series{stacked.channels, {}, {}, {}, {}, stacked.dated, {}, stacked.inputs, {}};
  std::map<std::string, Index> index_of;
  std::vector<Index> trial_of;
  for (const Source& source : sources) {
    for (const std::string& id : source.keys.trials) {
      const auto [entry, is_new] = index_of.try_emplace(id, index_of.size());
      if (is_new) series.trials.push_back(id);
      trial_of.push_back(entry->second);
    }
  }
  const auto key = [&](Index row) {
    return std::pair(trial_of[stacked.trial[row]], stacked.time[row]);
  };
  std::vector<Index> order(stacked.time.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  const auto append = [&](std::vector<double> Series::*member, Index row) {
    const Index width = std::ssize(stacked.*member) / std::ssize(order);
    std::copy_n((stacked.*member).begin() + row * width, width, std::back_inserter(series.*member));
  };
  const std::size_t width = series.channels.size();
  // Each file has its own exposure and inputs.
  const bool may_join = stacked.exposure.empty() && stacked.inputs.empty();
  for (Index before = -1; const Index row : order) {
    if (may_join && before >= 0 && key(row) == key(before) &&
        stacked.trial[row] != stacked.trial[before]) {
      const auto last = std::span(series.values).last(width);
      for (std::size_t d = 0; d < width; ++d)
        if (is_absent(last[d])) last[d] = stacked.values[row * width + d];
    } else {
      series.trial.push_back(key(row).first);
      for (const auto member :
           {&Series::time, &Series::values, &Series::exposure, &Series::input_values})
        append(member, row);
    }
    before = row;
  }
  return series;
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
    check_one_compartment(source, census.back());
    rows += source.table.rows();
  }

  // By default, the channels are the numeric columns that vary over the sources.
  const Table& first = sources.front().table;
  const std::vector<Column> wanted =
      options.channels.empty()
          ? default_channels(pool_columns(sources, census), first.file(), notify)
          : expand_ranges(options.channels, first.names());
  std::vector<std::vector<Index>> channels;  // [sources][D] the column of each
  channels.reserve(sources.size());
  const bool side_by_side = are_side_by_side(sources, wanted);
  for (const Source& source : sources)
    channels.push_back(find_channels(source, wanted, side_by_side));
  if (side_by_side) {
    check_built_cells(static_cast<Index>(rows), std::ssize(wanted), first.file(), "Join the files");
    notify("The files have different channels, so they are read side by side, and not as trials.");
  }

  Series series = empty_series(sources);
  for (std::size_t d = 0; d < wanted.size(); ++d) {
    std::size_t s = 0;
    while (channels[s][d] == elsewhere) ++s;
    series.channels.push_back(sources[s].table.name(channels[s][d]));
  }
  for (const auto& column : sources[0].keys.columns.inputs) {
    series.inputs.push_back(first.name(*column));
  }
  series.time.reserve(rows);
  series.trial.reserve(rows);
  series.values.reserve(rows * series.channels.size());
  for (std::size_t s = 0; s < sources.size(); ++s) {
    append_rows(sources[s], channels[s], rules, series);
    check_one_series(sources[s].table, sources[s].keys, text_columns(census[s]), notify);
  }
  if (side_by_side) return join_rows(sources, series);
  return series;
}

}  // namespace hsde
