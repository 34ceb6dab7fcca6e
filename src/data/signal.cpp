#include "data/signal.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace hsde {
namespace {

/// How far apart rounding can put two ways to compute a time between `a` and `b`.
double rounding(double a, double b) {
  return 16 * std::numeric_limits<double>::epsilon() * std::max(std::abs(a), std::abs(b));
}

}  // namespace

double Signal::at(double when, bool held) const {
  const Index next = std::ranges::upper_bound(time, when) - time.begin();
  if (held || next == std::ssize(time)) return value[next - 1];
  // Halves cannot overflow.
  const double fraction = (when / 2 - time[next - 1] / 2) / (time[next] / 2 - time[next - 1] / 2);
  return fraction > 0 ? std::lerp(value[next - 1], value[next], fraction) : value[next - 1];
}

bool Signal::covers(double first, double last) const {
  const double slack = rounding(first, last);
  return !time.empty() && time.front() <= first + slack && last - slack <= time.back() &&
         std::isfinite(slack);
}

void Signal::append(double when, double level, bool held) {
  const std::size_t n = value.size();
  if (n > 1 && value[n - 1] == value[n - 2] && (held || level == value[n - 1])) {
    time.pop_back();
    value.pop_back();
  }
  time.push_back(when);
  value.push_back(level);
}

void Signal::continue_with(const Signal& later, bool held) {
  const double first = later.time.front();
  const Index kept = std::ranges::lower_bound(time, first) - time.begin();
  // A line cannot jump, so it keeps its course until the last moment, and then turns steeply.
  const bool cuts_line = !held && kept > 0 && kept < std::ssize(time);
  const double turn = cuts_line ? std::lerp(time[kept - 1], first, 1 - 1e-6) : first;
  const bool turns = turn < first && turn > time[kept - 1] && at(first, held) != later.value[0];
  const double level = turns ? at(turn, held) : 0;
  time.resize(kept);
  value.resize(kept);
  if (turns) append(turn, level, held);
  for (std::size_t i = 0; i < later.time.size(); ++i) append(later.time[i], later.value[i], held);
}

std::vector<double> common_clock(std::span<const Signal* const> signals) {
  double first = -HUGE_VAL;
  double last = HUGE_VAL;
  for (const Signal* signal : signals) {
    if (signal->time.empty()) return {};
    first = std::max(first, signal->time.front());
    last = std::min(last, signal->time.back());
  }
  if (last < first) return {};
  std::vector<double> clock;
  for (const Signal* signal : signals) {
    clock.insert(clock.end(), std::ranges::lower_bound(signal->time, first),
                 std::ranges::upper_bound(signal->time, last));
  }
  std::ranges::sort(clock);
  clock.erase(std::unique(clock.begin(), clock.end()), clock.end());
  return clock;
}

InputTrack merge(std::span<const Signal* const> signals, const std::vector<double>& clock,
                 bool held) {
  InputTrack track{{}, {}, held};
  for (const double when : clock) {
    // Knots of two clocks that differ only by rounding are one, and the ends stay in place.
    if (!track.time.empty() && when - track.time.back() <= rounding(when, track.time.back())) {
      track.values.resize(track.values.size() - signals.size());
      if (track.time.size() > 1) track.time.back() = when;
    } else {
      track.time.push_back(when);
    }
    for (const Signal* signal : signals) track.values.push_back(signal->at(when, held));
  }
  return track;
}

}  // namespace hsde
