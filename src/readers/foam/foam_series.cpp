#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <unordered_map>

#include "base/spelling.hpp"
#include "data/limits.hpp"
#include "readers/arrays/series_block.hpp"
#include "readers/foam/foam_file.hpp"
#include "readers/foam/foam_folders.hpp"
#include "readers/formats.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

void check_same_probes(const FoamFile& earlier, const FoamFile& later) {
  const auto [before, after] = std::ranges::mismatch(earlier.probes, later.probes);
  if (before == earlier.probes.end() || after == later.probes.end()) return;
  refuse(
      "{} has the probe {}, where {} has {}. List in data.path only the files whose probes "
      "agree.",
      later.file, excerpt(*after), earlier.file, excerpt(*before));
}

/// The runs of one field. Each ends where a later one begins: what it computed beyond is obsolete.
std::vector<FoamFile> read_runs(const std::vector<std::filesystem::path>& paths,
                                const std::string& field, const DataOptions& options,
                                const Notify& notify) {
  std::vector<FoamFile> runs;
  for (const auto& path : paths) {
    FoamFile run = read_foam_file(path, field, options.encoding, notify);
    if (run.time.empty()) continue;
    Index replaced = 0;
    for (; !runs.empty(); runs.pop_back()) {
      replaced += runs.back().cut_at(run.time[0]);
      if (!runs.back().time.empty()) break;
    }
    if (!runs.empty()) check_same_probes(runs.back(), run);
    if (replaced > 0) {
      notify(fmt::format("{} replaces {} row(s) of earlier runs, from the time {} on.", run.file,
                         replaced, run.time[0]));
    }
    runs.push_back(std::move(run));
  }
  return runs;
}

/// A run, and where its rows and columns stand in the series.
struct Part {
  FoamFile run;
  std::vector<Index> rows{}, channels{};
};

/// Gives the series a row for each time of a trial's parts.
void place_rows(std::span<Part> parts, Index trial, Series& series) {
  std::vector<double> times;
  for (const Part& part : parts)
    times.insert(times.end(), part.run.time.begin(), part.run.time.end());
  std::ranges::sort(times);
  times.erase(std::unique(times.begin(), times.end()), times.end());
  for (Part& part : parts) {
    for (const double time : part.run.time) {
      part.rows.push_back(std::ranges::lower_bound(times, time) - times.begin() +
                          std::ssize(series.time));
    }
  }
  series.time.insert(series.time.end(), times.begin(), times.end());
  series.trial.resize(series.time.size(), trial);
}

void place_channels(std::vector<Part>& parts, Series& series) {
  std::unordered_map<std::string, Index> channel_of;
  for (Part& part : parts) {
    for (const std::string& name : part.run.names) {
      const auto [entry, is_new] = channel_of.try_emplace(name, channel_of.size());
      if (is_new) series.channels.push_back(name);
      part.channels.push_back(entry->second);
    }
  }
}

/// Refuses two fields of a trial that call a column the same.
void check_names(const std::vector<FoamFile>& runs, std::map<std::string, std::string>& file_of) {
  std::map<std::string, std::string> own;
  for (const FoamFile& run : runs) {
    for (const std::string& name : run.names) {
      own.emplace(name, run.file);
      if (!file_of.contains(name)) continue;
      refuse("{} and {} both have a column {}. Name one in data.path, with * for its folder.",
             file_of[name], run.file, excerpt(name));
    }
  }
  file_of.merge(own);
}

/// A channel that is the sum of others.
struct Total {
  Index channel = 0;
  std::vector<Index> terms;
};

/// Adds force_total_x, ... to the channels, where OpenFOAM wrote only the contributions.
std::vector<Total> add_totals(std::vector<std::string>& channels) {
  std::vector<Total> totals;
  for (const char* quantity : {"force", "moment"}) {
    for (const char axis : {'x', 'y', 'z'}) {
      const auto name = [&](const char* part) {
        return fmt::format("{}_{}_{}", quantity, part, axis);
      };
      Total total{std::ssize(channels), {}};
      for (const char* part : {"pressure", "viscous", "porous"}) {
        const auto term = std::ranges::find(channels, name(part));
        if (term != channels.end()) total.terms.push_back(term - channels.begin());
      }
      if (total.terms.empty() || std::ranges::count(channels, name("total")) > 0) continue;
      channels.push_back(name("total"));
      totals.push_back(std::move(total));
    }
  }
  return totals;
}

void fill_values(const std::vector<Part>& parts, const std::vector<Total>& totals, Series& series) {
  const std::size_t width = series.channels.size();
  series.values.assign(series.time.size() * width, NAN);
  for (const Part& part : parts) {
    auto value = part.run.values.begin();
    for (const Index row : part.rows) {
      for (const Index channel : part.channels) series.values[row * width + channel] = *value++;
    }
  }
  for (std::size_t first = 0; first < series.values.size(); first += width) {
    for (const Total& total : totals) {
      double& sum = series.values[first + total.channel] = 0;
      for (const Index term : total.terms) sum += series.values[first + term];
    }
  }
}

/// The file and line that gave a row of the series its `channel`, or any value.
std::string locate(const std::vector<Part>& parts, Index row, std::string_view channel) {
  std::string where;
  for (const Part& part : parts) {
    const auto found = std::ranges::lower_bound(part.rows, row);
    if (found == part.rows.end() || *found != row) continue;
    where = fmt::format("{}, line {}", part.run.file, part.run.line[found - part.rows.begin()]);
    if (std::ranges::count(part.run.names, channel) > 0) break;
  }
  return where;
}

void check_sizes(const std::vector<FoamOutput>& outputs) {
  std::vector<std::filesystem::path> files;
  for (const FoamOutput& output : outputs) {
    for (const auto& [field, runs] : output.fields)
      files.insert(files.end(), runs.begin(), runs.end());
  }
  check_text_files(files);
}

}  // namespace

Series read_foam_series(const DataOptions& options, const Notify& notify) {
  const std::vector<FoamOutput> outputs = find_foam_output(options.path, notify);
  check_sizes(outputs);
  Series series;
  std::vector<Part> parts;
  std::vector<std::filesystem::path> names;
  for (const FoamOutput& output : outputs) {
    const std::size_t first = parts.size();
    std::map<std::string, std::string> file_of;
    for (const auto& [field, paths] : output.fields) {
      std::vector<FoamFile> runs = read_runs(paths, field, options, notify);
      check_names(runs, file_of);
      for (FoamFile& run : runs) parts.push_back({std::move(run)});
    }
    if (parts.size() == first) {
      refuse("{} has a header, but no rows. Check that the run took a step.", output.name.string());
    }
    place_rows(std::span(parts).subspan(first), std::ssize(names), series);
    names.push_back(output.name);
  }
  series.trials = names.size() > 1 ? file_ids(names) : std::vector<std::string>{"0"};
  place_channels(parts, series);
  // A sum tells nothing that its terms do not, so it is a channel only on request.
  const auto totals = options.channels.empty() ? std::vector<Total>{} : add_totals(series.channels);
  const std::string source = options.path[0].string();
  check_built_cells(std::ssize(series.time), std::ssize(series.channels), source,
                    "Name fewer fields in data.path");
  fill_values(parts, totals, series);

  DataOptions chosen = options;
  if (chosen.channels.empty()) chosen.channels = varying_channels(series, options, source, notify);
  select_and_transform(series, chosen, source, [&](Index row, std::string_view channel) {
    return locate(parts, row, channel);
  });
  return series;
}

}  // namespace hsde
