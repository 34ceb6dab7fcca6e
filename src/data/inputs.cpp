#include "data/inputs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/spelling.hpp"
#include "data/dates.hpp"
#include "data/limits.hpp"
#include "data/names.hpp"
#include "data/transform.hpp"

namespace hsde {
namespace {

std::vector<Index> rows_by_time(const Series& series) {
  std::vector<Index> order(series.time.size());
  std::iota(order.begin(), order.end(), 0);
  const auto time = [&](Index row) { return series.time[row]; };
  if (!std::ranges::is_sorted(series.time)) std::ranges::stable_sort(order, {}, time);
  return order;
}

std::string describe_span(double first, double last, bool dated) {
  return fmt::format("from {} to {}", format_time(first, dated), format_time(last, dated));
}

/// Each dose lasts until halfway to the next time, so that it rises from zero.
Signal as_pulses(const Signal& doses) {
  Signal pulses;
  for (std::size_t n = 0; n < doses.time.size(); ++n) {
    pulses.append(doses.time[n], doses.value[n], true);
    const double next = n + 1 < doses.time.size() ? doses.time[n + 1] : doses.time[n] + 1;
    if (doses.value[n] != 0) pulses.append(std::midpoint(doses.time[n], next), 0, true);
  }
  return pulses;
}

/// Far beyond any forecast.
void keep_on(Signal& signal) {
  if (signal.time.empty()) return;
  const double end = signal.time.back();
  signal.append(end + 1000 * (1 + end - signal.time.front()), signal.value.back(), true);
}

}  // namespace

bool Inputs::is_constant(Index input) const {
  return std::ranges::all_of(signals[input], [](const Signal& signal) {
    return std::ranges::adjacent_find(signal.value, std::not_equal_to()) == signal.value.end();
  });
}

void Inputs::add(const Series& series, const std::string& origin, const DataOptions& options,
                 const Notify& notify) {
  const std::vector<Index> order = rows_by_time(series);
  const Index count = std::ssize(series.inputs);
  for (Index u = 0; u < count; ++u) {
    const std::string& name = series.inputs[u];
    if (std::ranges::find(names, name) != names.end()) {
      refuse("{}: there is another input named {}. Rename one, or join them in one column.", origin,
             excerpt(name));
    }
    names.push_back(name);
    auto& of_trial = signals.emplace_back(std::max<std::size_t>(1, series.trials.size()));
    std::vector<Signal> given(of_trial.size());
    const bool are_doses = std::ranges::count(options.inputs.doses, name) > 0;
    Index marked = 0;
    for (const Index row : order) {
      double value = series.input_values[row * count + u];
      if (are_doses && std::isnan(unless_marked_missing(value, options))) value = 0;
      if (std::isnan(unless_marked_missing(value, options))) {
        marked += std::isnan(value) ? 0 : 1;
        continue;
      }
      const Index trial = series.trial.empty() ? 0 : series.trial[row];
      Signal& known = given[trial];
      if (known.time.empty() || known.time.back() < series.time[row]) {
        known.time.push_back(series.time[row]);
        known.value.push_back(value);
      } else if (are_doses) {
        known.value.back() += value;
      } else if (known.value.back() != value) {
        refuse("{}: the input {} is both {} and {} at the time {}{}. Keep one.", origin,
               excerpt(name), known.value.back(), value,
               format_time(series.time[row], series.dated),
               of_trial.size() > 1 ? " of trial " + excerpt(series.trials[trial]) : "");
      }
    }
    for (std::size_t trial = 0; trial < given.size(); ++trial) {
      if (are_doses) given[trial] = as_pulses(given[trial]);
      auto& [times, values] = given[trial];
      if (options.inputs.stamped == "end" && times.size() > 1) {
        // Each value moves to the time before it. The first period is as long as the second.
        times.insert(times.begin(), times[0] - (times[1] - times[0]));
        values.push_back(values.back());
      }
      for (std::size_t i = 0; i < times.size(); ++i)
        of_trial[trial].append(times[i], values[i], held);
    }
    // No more doses are given unless the user says so, and a trial's own constant stays.
    if (are_doses || (of_trial.size() > 1 && is_constant(size() - 1)))
      std::ranges::for_each(of_trial, keep_on);
    if (marked > 0) {
      notify(fmt::format("{}: data.missing makes {} value(s) of the input {} missing.", origin,
                         marked, excerpt(name)));
    }
  }
}

void Inputs::continue_with(const Inputs& later, bool dated, const Notify& notify) {
  for (Index v = 0; v < later.size(); ++v) {
    const std::string name = excerpt(later.names[v]);
    const auto u = place_of(later.names[v], names);
    if (!u) {
      refuse("The model has no input {}; it has {}. Rename or remove the column.", name,
             names.empty() ? "none" : list_briefly(names));
    }
    const Signal& sequel = later.signal(v, 0);
    if (sequel.time.empty()) continue;
    double earliest_end = sequel.time.front();
    for (Signal& known : signals[*u]) {
      if (!known.time.empty()) earliest_end = std::min(earliest_end, known.time.back());
      known.continue_with(sequel, held);
    }
    if (earliest_end < sequel.time.front()) {
      notify(fmt::format("The input {} is {} {}, where the new values begin.", name,
                         held ? "held" : "interpolated",
                         describe_span(earliest_end, sequel.time.front(), dated)));
    }
  }
}

void Inputs::merge_signals() {
  std::size_t sources = 0;
  for (const auto& of_trial : signals) sources = std::max(sources, of_trial.size());
  tracks.clear();
  std::vector<const Signal*> parts(size());
  Index knots = 0;
  for (Index source = 0; std::cmp_less(source, sources); ++source) {
    for (Index u = 0; u < size(); ++u) parts[u] = &signal(u, source);
    const std::vector<double> clock = common_clock(parts);
    knots += std::ssize(clock);
    check_input_values(knots, size(), "data.inputs, on one clock for each trial");
    tracks.push_back(merge(parts, clock, held));
  }
}

void Inputs::check_cover(const Trial& trial, double first, double last, bool dated) const {
  for (Index u = 0; u < size(); ++u) {
    const Signal& known = signal(u, trial.source);
    if (known.covers(first, last)) continue;
    refuse(
        "The input {} {}, but trial {} needs it {}. Give its values at or beyond both ends (to "
        "forecast or sample, with --inputs), or ask for less time (data.windows, or a forecast's "
        "--horizon).",
        excerpt(names[u]),
        known.time.empty()
            ? "has no value"
            : "is known " + describe_span(known.time.front(), known.time.back(), dated),
        excerpt(trial.id), describe_span(first, last, dated));
  }
  if (size() > 0 && track_of(trial)->time.empty()) {
    refuse("The inputs of trial {} share no time. Give all of them at {}.", excerpt(trial.id),
           format_time(first, dated));
  }
}

}  // namespace hsde
