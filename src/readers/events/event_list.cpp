#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/spelling.hpp"
#include "data/dates.hpp"
#include "data/limits.hpp"
#include "data/names.hpp"
#include "data/transform.hpp"
#include "readers/formats.hpp"
#include "readers/table/labels.hpp"

namespace hsde {
namespace {

/// One end of every trial, and the three places that can give it.
struct Side {
  std::string_view name;
  Numbers DataOptions::*given;
  std::optional<Index> KeyColumns::*column;
  std::string_view default_event;
  double outward;  // the sign of a step out of the trial
};
constexpr Side start_side{"start", &DataOptions::start, &KeyColumns::start, "first", -1};
constexpr Side end_side{"end", &DataOptions::end, &KeyColumns::end, "last", 1};

void read_bounds(const Source& source, Index column, const DataOptions& options,
                 const Notify& notify, std::vector<double>& bounds) {
  const Table& table = source.table;
  const Times times = read_times(table, {column}, options.time_format, notify);
  check_dated_alike(table.file(), source.keys.times.dated,
                    "its column " + excerpt(table.name(column)), times.dated);
  for (Index row = 0; row < table.rows(); ++row) {
    const double time = times.values[row];
    double& bound = bounds[source.trial(row)];
    if (std::isnan(bound)) bound = time;
    if (std::isnan(time) || time == bound) continue;
    refuse("{}: an earlier row of the trial has {}. Give each trial one, or check data.trial.",
           table.where(row, column), format_time(bound, times.dated));
  }
}

/// [trials]: from the deck, else from a column, else the outermost event.
std::vector<double> find_bounds(const std::vector<Source>& sources, const Series& series,
                                const Side& side, const DataOptions& options,
                                const Notify& notify) {
  const std::string& file = sources[0].table.file();
  const std::size_t trials = series.trials.size();
  const Numbers& given = options.*side.given;
  if (given.size() == trials) return given;
  std::vector<double> bounds(trials, given.empty() ? NAN : given[0]);
  if (given.size() == 1) return bounds;
  if (!given.empty()) {
    refuse("{} has {} trial(s), but data.{} lists {} times. Give one for all, or one for each.",
           file, trials, side.name, given.size());
  }

  std::vector<double> outermost(trials, NAN);
  for (const Source& source : sources) {
    if (const auto column = source.keys.columns.*side.column) {
      read_bounds(source, *column, options, notify, bounds);
    }
    for (Index row = 0; row < source.table.rows(); ++row) {
      double& farthest = outermost[source.trial(row)];
      farthest = std::fmax(farthest, side.outward * source.time(row));
    }
  }
  Index guessed = 0;
  double events = 0;
  for (const Source& source : sources) events += static_cast<double>(source.table.rows());
  for (std::size_t n = 0; n < trials; ++n) {
    if (!std::isnan(bounds[n])) continue;
    if (std::isnan(outermost[n])) {
      refuse("{}: trial {} has no event, so its {} is unknown. Set data.start and data.end.", file,
             excerpt(series.trials[n]), side.name);
    }
    bounds[n] = side.outward * outermost[n];
    ++guessed;
  }
  // Each end that is cut to an event adds one to the count that the span would hold on average.
  // That may pass while both ends together add less than half of the count's standard deviation.
  if (4 * static_cast<double>(guessed) > std::sqrt(events)) {
    refuse(
        "{}: {} trial(s) have no {}, and to cut them to their {} event would overstate the rates. "
        "Set data.start and data.end.",
        file, guessed, side.name, side.default_event);
  }
  if (guessed > 0) {
    notify(
        fmt::format("{}: {} trial(s) {} at their {} event. If the record is longer, set data.{}.",
                    file, guessed, side.name, side.default_event, side.name));
  }
  return bounds;
}

/// The bins of one trial. Each includes its start, and the last its end too.
struct Bins {
  /// An event that rounding has put just before an edge is on it.
  [[nodiscard]] std::optional<Index> row_of(double time) const {
    const double place = (time - start) / width;
    if (!(place >= -slack && place <= length + slack)) return {};
    return std::min(rows.begin + static_cast<Index>(place + slack), rows.end - 1);
  }

  double start = 0;
  double width = 0;
  double length = 0;  // of the trial, in widths
  double slack = 0;   // in widths
  Range rows;         // of the series
};

std::vector<Bins> lay_bins(const std::vector<double>& starts, const std::vector<double>& ends,
                           double width, const Series& series, const std::string& file) {
  std::vector<Bins> all;
  Index first = 0;
  for (std::size_t n = 0; n < starts.size(); ++n) {
    const auto where = [&] {
      return fmt::format("{}: trial {} runs from {} to {}", file, excerpt(series.trials[n]),
                         format_time(starts[n], series.dated), format_time(ends[n], series.dated));
    };
    if (!(starts[n] < ends[n])) {
      refuse("{}, which leaves no time. Set data.start and data.end.", where());
    }
    const double length = (ends[n] - starts[n]) / width;
    const double slack = 8 * std::numeric_limits<double>::epsilon() *
                         std::max(std::abs(starts[n]), std::abs(ends[n])) / width;
    const double count = std::max(1.0, std::ceil(length - slack));
    if (!(length - slack <= static_cast<double>(max_bins - first)) || first == max_bins) {
      refuse(
          "{}, so data.bin = {} makes more than the limit of {} bins in all. Widen it; it is in "
          "the unit of the times.",
          where(), width, max_bins);
    }
    if (slack > 0.01) {
      refuse(
          "{}, where rounding hides a data.bin of {}. Widen it, or count time from the trial's "
          "start.",
          where(), width);
    }
    all.push_back({starts[n], width, length, slack, {first, first + static_cast<Index>(count)}});
    first = all.back().rows.end;
  }
  return all;
}

void append_rows(const Bins& bins, Index trial, Series& series) {
  for (Index i = 0; i < bins.rows.size(); ++i) {
    const double rest = bins.length - static_cast<double>(i);
    const double fraction = rest < 1 - bins.slack ? rest : 1;
    series.trial.push_back(trial);
    series.time.push_back(bins.start + (static_cast<double>(i) + fraction / 2) * bins.width);
    series.exposure.push_back(fraction * bins.width);
  }
}

/// The channel of each unit, or `ColumnLabels::none`.
std::vector<Index> choose_units(ColumnLabels& units, const DataOptions& options,
                                const std::string& file, const Notify& notify, Series& series) {
  if (units.names.empty()) refuse("{} names no unit. Check data.unit.", file);
  mention_lookalikes(units.names, file, "unit", notify);
  std::vector<Index> chosen(units.names.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  if (!options.channels.empty()) {
    chosen = choose_labels(units, options.channels, Unseen::add, file, "unit", notify);
  }
  std::vector<Index> channel_of(units.names.size(), ColumnLabels::none);
  for (const Index unit : chosen) {
    channel_of[unit] = std::ssize(series.channels);
    series.channels.push_back(units.names[unit]);
  }
  return channel_of;
}

void count_events(const Source& source, std::span<const Index> unit_of_row,
                  const std::vector<Index>& channel_of, const std::vector<Bins>& bins,
                  const Notify& notify, Series& series) {
  const Table& table = source.table;
  Index outside = 0;
  Index first_outside = 0;
  for (Index row = 0; row < table.rows(); ++row) {
    if (std::isnan(source.time(row))) continue;  // it only names a unit or a trial
    if (unit_of_row[row] == ColumnLabels::none) {
      refuse("{}: the event has no unit. Fill in the id on every row.",
             table.where(row, *source.keys.columns.variable));
    }
    const Index channel = channel_of[unit_of_row[row]];
    if (channel == ColumnLabels::none) continue;
    if (const auto bin = bins[source.trial(row)].row_of(source.time(row))) {
      ++series.values[*bin * series.channels.size() + channel];
    } else if (outside++ == 0) {
      first_outside = row;
    }
  }
  const auto timeless =
      std::ranges::count_if(source.keys.times.values, [](double time) { return std::isnan(time); });
  if (timeless > 0) {
    notify(
        fmt::format("{}: {} row(s) have no time, and count as no event.", table.file(), timeless));
  }
  if (outside > 0) {
    notify(
        fmt::format("{}, line {}: left out {} event(s) before their trial's start or after its "
                    "end.",
                    table.file(), table.line(first_outside), outside));
  }
}

}  // namespace

Series read_event_lists(const std::vector<Source>& sources, const DataOptions& options,
                        const Notify& notify) {
  const std::string& file = sources[0].table.file();
  report_unused_columns(sources[0].table, sources[0].keys.columns, notify);
  Series series = empty_series(sources);
  ColumnLabels units = read_labels(sources);
  const std::vector<Index> channel_of = choose_units(units, options, file, notify, series);
  const std::vector<double> starts = find_bounds(sources, series, start_side, options, notify);
  const std::vector<double> ends = find_bounds(sources, series, end_side, options, notify);
  const std::vector<Bins> bins = lay_bins(starts, ends, *options.bin, series, file);
  check_built_cells(bins.back().rows.end, std::ssize(series.channels), file,
                    "Widen data.bin, or choose fewer units in data.channels");

  for (Index n = 0; n < std::ssize(bins); ++n) append_rows(bins[n], n, series);
  series.values.resize(series.time.size() * series.channels.size());
  for (std::size_t s = 0; s < sources.size(); ++s) {
    count_events(sources[s], units.of_row[s], channel_of, bins, notify, series);
  }
  if (std::ranges::max(series.values) == 0) {
    refuse(
        "{} has no event between the start and the end of a trial. Check data.start and "
        "data.end, which are in the unit of the times.",
        file);
  }
  const Transform transform(options.transform);
  for (double& count : series.values) count = transform.apply(count);
  return series;
}

}  // namespace hsde
