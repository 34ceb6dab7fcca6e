#include "plan/leaps.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"
#include "plan/autoregression.hpp"

namespace hsde {
namespace {

constexpr double sd_a_median = 1.4826;  // of a Gaussian's distances from its middle
constexpr double least_leap = 4;

/// Of `values`[at], among the `width` values nearest to it.
Leap leap_among(const Numbers& values, Index at, Index width, double step) {
  const Index count = std::ssize(values);
  const Index first = std::clamp(at - width / 2, Index{0}, std::max<Index>(count - width, 0));
  Numbers window(values.begin() + first, values.begin() + std::min(first + width, count));
  const double middle = median(window);
  for (double& value : window) value = std::abs(value - middle);
  double scatter = std::max(step, sd_a_median * median(window));
  // A trial may begin or end in a transient, whose next step is large too.
  const Index inward = at < 3 ? 1 : at + 3 >= count ? -1 : 0;
  if (const Index last = at + 2 * inward; inward != 0 && last >= 0 && last < count) {
    const double toward = (values[at + inward] - values[last]) / (values[at] - values[at + inward]);
    if (toward > 0 && toward < 1 && std::abs(values[at] - values[at + inward]) > step)
      scatter = std::max(scatter, 2 * std::abs(values[at + inward] - values[last]));
  }
  return {0, std::abs(values[at] - middle) / scatter, middle};
}

Numbers without_gaps(Numbers series) {
  std::erase_if(series, [](double value) { return std::isnan(value); });
  return series;
}

double typical_step(const std::vector<Numbers>& trials) {
  Numbers changes;
  for (const Numbers& trial : trials) {
    const Numbers values = without_gaps(trial);
    for (std::size_t n = 1; n < values.size(); ++n) {
      if (values[n] != values[n - 1]) changes.push_back(std::abs(values[n] - values[n - 1]));
    }
  }
  return changes.empty() ? 0 : sd_a_median * median(std::move(changes));
}

}  // namespace

// Seven neighbours outvote a run of three. A longer run may be a new level, so it must leap ten
// times as far to count.
std::vector<Leap> find_leaps(std::span<const double> series, Range places, double step) {
  constexpr Index narrow = 7;
  const Index count = std::ssize(series);
  // How many jumps come before each place. Values that are near none need no closer look.
  std::vector<Index> jumps{0};
  for (Index before = -leap_reach - 1, place = 0; place < count; ++place) {
    const bool jumped = place - before <= leap_reach &&
                        std::abs(series[place] - series[before]) > least_leap / 2 * step;
    jumps.push_back(jumps.back() + (jumped ? 1 : 0));
    if (!std::isnan(series[place])) before = place;
  }
  std::vector<Leap> leaps;
  Numbers values;
  for (Index place = places.begin; step > 0 && place < places.end; ++place) {
    const Range near{std::max<Index>(place - leap_reach, 0),
                     std::min(place + leap_reach + 1, count)};
    if (std::isnan(series[place]) || jumps[near.end] == jumps[near.begin + 1]) continue;
    values.clear();
    Index at = 0;
    for (Index row = near.begin; row < near.end; ++row) {
      if (row == place) at = std::ssize(values);
      if (!std::isnan(series[row])) values.push_back(series[row]);
    }
    if (std::ssize(values) < narrow) continue;
    Leap leap = leap_among(values, at, narrow, step);
    const Leap in_a_run = leap_among(values, at, leap_reach + 1, step);
    if (in_a_run.size / 10 > leap.size) leap = {0, in_a_run.size / 10, in_a_run.middle};
    leap.place = place;
    if (leap.size > least_leap) leaps.push_back(leap);
  }
  return leaps;
}

// An outlier costs its place, and its size under a Cauchy law. The largest are tried first.
LeapVerdict::LeapVerdict(const std::vector<Numbers>& trials) : step(typical_step(trials)) {
  std::vector<std::pair<Leap, std::size_t>> leaps;  // with their trials
  double values = 0;
  for (std::size_t n = 0; n < trials.size(); ++n) {
    for (const Leap& leap : find_leaps(trials[n], {0, std::ssize(trials[n])}, step))
      leaps.emplace_back(leap, n);
    values += static_cast<double>(regular.emplace_back(without_gaps(trials[n])).size());
  }
  std::ranges::stable_sort(leaps, std::greater{}, [](const auto& pair) { return pair.first.size; });
  least_outlier = 2 * (leaps.empty() ? least_leap : leaps[0].first.size);
  if (leaps.empty()) return;

  double least = Autoregression(regular).loss;
  std::vector<Numbers> mended = trials;
  double sizes = 0;
  for (std::size_t count = 1, next = 1; count <= leaps.size(); ++count) {
    const auto& [leap, trial] = leaps[count - 1];
    mended[trial][leap.place] = leap.middle;
    sizes += std::log1p(leap.size * leap.size);
    if (count < next && count < leaps.size()) continue;
    next = count + 1 + count / 4;
    std::vector<Numbers> tried(mended.size());
    std::ranges::transform(mended, tried.begin(), without_gaps);
    const auto outliers = static_cast<double>(count);
    const double told = sizes + outliers * (1 + std::log(values / outliers));
    if (const double loss = Autoregression(tried).loss + told; loss < least) {
      least = loss;
      least_outlier = leap.size;
      cost = told;
      regular = std::move(tried);
    }
  }
}

}  // namespace hsde
