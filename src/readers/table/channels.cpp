#include "readers/table/channels.hpp"

#include <map>
#include <set>

#include "data/names.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/census.hpp"
#include "readers/table/time_names.hpp"

namespace hsde {
namespace {

std::string_view objection_to(const Table& table, Index column, const DataOptions& options) {
  if (table.numbers_the_rows(column)) return "row numbers";
  if (options.time_step && time_likeness(table.name(column)) == TimeLikeness::plain) return "times";
  return {};
}

/// The columns of all the files, matched by name.
std::vector<Candidate> pool_columns(const std::vector<Source>& sources,
                                    const std::vector<std::vector<Census>>& census,
                                    const DataOptions& options) {
  std::vector<Candidate> pool;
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

}  // namespace

Channels choose_channels(const std::vector<Source>& sources, const DataOptions& options,
                         const Notify& notify) {
  std::vector<std::vector<Census>> census;
  census.reserve(sources.size());
  for (const Source& source : sources) {
    census.push_back(take_census(source.table, source.keys.columns));
  }

  const Table& first = sources.front().table;
  const std::vector<Column> wanted =
      options.channels.empty()
          ? default_channels(pool_columns(sources, census, options), first.file(), notify)
          : expand_ranges(options.channels, first.names());

  Channels channels;
  for (std::size_t s = 0; s < sources.size(); ++s) {
    channels.roles.push_back({find_channels(sources[s], wanted), text_columns(census[s])});
  }
  for (const Index column : channels.roles[0].channels) {
    channels.names.push_back(first.name(column));
  }
  return channels;
}

}  // namespace hsde
