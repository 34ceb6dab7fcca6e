#include "linear/schedule.hpp"

#include <cmath>
#include <limits>
#include <map>
#include <string>
#include <tuple>

namespace hsde {
namespace {

/// With more members, the covariances cost nothing beside the means, which then leave the cache.
constexpr Index largest_cohort = 512;

/// Numbers the gaps. Those that differ only by the rounding of their times share their mean.
class GapNumbers {
 public:
  std::int32_t number_of(double gap, double time) {
    const double rounding = 4 * std::numeric_limits<double>::epsilon() * std::abs(time);
    const double slack = std::min(1e-10 * gap + rounding, 1e-6 * gap);
    auto found = numbers_.lower_bound(gap - slack);
    if (found == numbers_.end() || found->first > gap + slack) {
      found = numbers_.emplace_hint(found, gap, static_cast<std::int32_t>(tallies_.size()));
      tallies_.push_back({gap});
    }
    Tally& tally = tallies_[found->second];
    tally.excess += gap - tally.first;
    tally.count += 1;
    return found->second;
  }

  [[nodiscard]] Numbers lengths() const {
    Numbers means;
    for (const Tally& tally : tallies_) means.push_back(tally.first + tally.excess / tally.count);
    return means;
  }

 private:
  struct Tally {
    double first, excess = 0, count = 0;
  };
  std::map<double, std::int32_t> numbers_;
  std::vector<Tally> tallies_;
};

using PatternNumbers = std::map<std::string, std::int32_t>;

/// A cohort of one, without its values.
Cohort lay_out(const Stretch& stretch, DriveShape drive, GapNumbers& gaps,
               PatternNumbers& patterns) {
  Cohort cohort;
  std::string seen(stretch.values.cols, 0);
  Numbers lengths;
  cohort.first_piece.push_back(0);
  for (Index row = 0; row < stretch.values.rows; ++row) {
    for (Index d = 0; d < std::ssize(seen); ++d) seen[d] = !std::isnan(stretch.values(row, d));
    const auto pattern = patterns.try_emplace(seen, static_cast<std::int32_t>(patterns.size()));
    const double begin = stretch.time[row];
    const double end = stretch.time[std::min(row + 1, std::ssize(stretch.time) - 1)];
    const std::int32_t gap = gaps.number_of(end - begin, end);
    cohort.steps.push_back({gap, pattern.first->second});
    lengths.clear();
    cut_at_knots(stretch.forcing, drive, begin, end, lengths, cohort.drives);
    for (const double length : lengths) {
      cohort.piece_gaps.push_back(lengths.size() == 1 ? gap : gaps.number_of(length, end));
    }
    cohort.first_piece.push_back(std::ssize(cohort.piece_gaps));
  }
  return cohort;
}

/// Puts the members' values and drives side by side.
void interleave(Cohort& cohort, std::span<const Stretch> stretches, std::vector<Numbers>& drives,
                Index width) {
  const Index count = cohort.size(), channels = stretches[cohort.members[0]].values.cols;
  cohort.values.resize(std::ssize(cohort.steps) * count * channels);
  cohort.drives.resize(std::ssize(cohort.piece_gaps) * count * width);
  for (Index member = 0; member < count; ++member) {
    const View<const double> values = stretches[cohort.members[member]].values;
    for_each_entry(values, [&](Index row, Index d) {
      const double value = values(row, d);
      cohort.values[(row * count + member) * channels + d] = std::isnan(value) ? 0 : value;
    });
    const Numbers own = std::move(drives[cohort.members[member]]);
    for (Index piece = 0; piece < std::ssize(cohort.piece_gaps); ++piece) {
      std::copy_n(&own[piece * width], width, &cohort.drives[(piece * count + member) * width]);
    }
  }
}

}  // namespace

void cut_at_knots(const Forcing& forcing, DriveShape shape, double begin, double end,
                  Numbers& lengths, Numbers& drives) {
  if (shape.inputs == 0) {
    lengths.push_back(end - begin);
    drives.push_back(1);
    return;
  }
  constexpr double reached = 1e-7;  // a knot that rounding puts this short of the end is at it
  std::vector<Pack<double>> ends(2 * shape.inputs, 0.0);
  const Lanes<double> first = Lanes<double>::dense(ends.data(), shape.inputs, 1);
  const Lanes<double> last = Lanes<double>::dense(ends.data() + shape.inputs, shape.inputs, 1);
  const bool held = forcing.is_piecewise_constant();
  double time = begin;
  do {
    const double knot = time + forcing.until_knot(time);
    const double next = knot > time && knot < end - reached ? knot : end;
    forcing.load<double>(held ? (time + next) / 2 : time, 0, first);
    forcing.load<double>(held ? (time + next) / 2 : next, 0, last);
    lengths.push_back(next - time);
    drives.push_back(1);
    for (Index i = 0; i < shape.inputs; ++i) drives.push_back(first(i)[0]);
    for (Index i = 0; shape.sloped && i < shape.inputs; ++i) {
      drives.push_back(next > time ? (last(i)[0] - first(i)[0]) / (next - time) : 0);
    }
    time = next;
  } while (time < end);
}

Schedule::Schedule(std::span<const Stretch> stretches, Index inputs) : drive{inputs} {
  for (const Stretch& stretch : stretches) drive.sloped |= !stretch.forcing.is_piecewise_constant();

  const auto before = [&](Index a, Index b) {
    const auto layout = [&](Index c) {
      return std::tie(cohorts[c].steps, cohorts[c].first_piece, cohorts[c].piece_gaps);
    };
    return layout(a) < layout(b);
  };
  std::map<Index, Index, decltype(before)> open(before);  // a layout's first cohort, and its last
  GapNumbers gap_numbers;
  PatternNumbers pattern_numbers;
  std::vector<Numbers> drives(stretches.size());
  for (Index number = 0; number < std::ssize(stretches); ++number) {
    const Stretch& stretch = stretches[number];
    if (stretch.values.rows == 0) continue;
    const Index fresh = std::ssize(cohorts);
    cohorts.push_back(lay_out(stretch, drive, gap_numbers, pattern_numbers));
    drives[number] = std::move(cohorts.back().drives);
    Index home = fresh;
    if (stretch.opens && !stretch.continues()) {
      Index& last = open.try_emplace(fresh, fresh).first->second;
      if (cohorts[last].size() == largest_cohort) last = fresh;
      home = last;
    }
    if (home != fresh) cohorts.pop_back();
    cohorts[home].members.push_back(number);
  }

  gaps = gap_numbers.lengths();
  gap_uses.resize(gaps.size());
  for (Cohort& cohort : cohorts) {
    interleave(cohort, stretches, drives, drive.size());
    for (Index row = 0; row < std::ssize(cohort.steps); ++row) {
      ++gap_uses[cohort.steps[row].gap];
      const Range pieces{cohort.first_piece[row], cohort.first_piece[row + 1]};
      if (pieces.size() == 1) continue;
      for (Index piece = pieces.begin; piece < pieces.end; ++piece) {
        ++gap_uses[cohort.piece_gaps[piece]];
      }
    }
  }
  patterns.resize(pattern_numbers.size());
  for (const auto& [pattern, number] : pattern_numbers)
    patterns[number].assign(pattern.begin(), pattern.end());
}

}  // namespace hsde
