#include "linear/row_share.hpp"

#include <algorithm>
#include <cmath>

namespace hsde {

RowCuts::RowCuts(const Dataset& data) {
  for (const Trial& trial : data.timeline().trials) {
    if (trial.fitted.size() == 0) continue;
    trials_.push_back(&trial);
    starts_.push_back(starts_.back() + trial.fitted.size());
  }
  const Index rows = starts_.back(), ranks = data.comm().size(), slack = rows / ranks / 16;
  for (Index rank = 0; rank < ranks; ++rank) {
    const Index cut = even_part(rows, rank, ranks).begin, trial = trial_at(cut);
    const Index before = starts_[trial], after = starts_[trial + 1];
    const Index nearest = cut - before <= after - cut ? before : after;
    const bool near = std::abs(nearest - cut) <= slack;
    cuts_.push_back(near ? nearest : cut);
    splits_ |= !near;
  }
  cuts_.push_back(rows);
}

Index RowCuts::trial_at(Index row) const {
  return std::upper_bound(starts_.begin(), starts_.end(), row) - starts_.begin() - 1;
}

std::vector<RowCuts::Part> RowCuts::parts_of(int rank) const {
  std::vector<Part> parts;
  for (Index row = cuts_[rank]; row < cuts_[rank + 1];) {
    const Index trial = trial_at(row), end = std::min(starts_[trial + 1], cuts_[rank + 1]);
    const Index shift = trials_[trial]->fitted.begin - starts_[trial];
    parts.push_back({trial, {row + shift, end + shift}});
    row = end;
  }
  return parts;
}

int RowCuts::rank_of(Index trial, Index timeline_row) const {
  const Index row = starts_[trial] + timeline_row - trials_[trial]->fitted.begin;
  return static_cast<int>(std::upper_bound(cuts_.begin(), cuts_.end(), row) - cuts_.begin() - 1);
}

std::vector<HeldStretch> fetch_stretches(const Dataset& data, const Units& units,
                                         const RowCuts& cuts,
                                         std::span<const RowCuts::Part> parts) {
  const Range span =
      parts.empty() ? Range{} : Range{parts.front().rows.begin, parts.back().rows.end};
  const Numbers values = data.fetch(span);
  const Numbers& time = data.timeline().time;
  const Index channels = units.channels.size();
  std::vector<HeldStretch> stretches;
  data.comm().together([&] {
    for (const auto& [number, rows] : parts) {
      const Trial& trial = *cuts.trials()[number];
      HeldStretch stretch{{},
                          Matrix(rows.size(), channels),
                          forcing_of(data, trial, units),
                          rows.begin == trial.fitted.begin};
      for (Index row = rows.begin; row < std::min(rows.end + 1, trial.fitted.end); ++row) {
        stretch.time.push_back((time[row] - time[trial.fitted.begin]) / units.time);
      }
      const double* const first = &values[(rows.begin - span.begin) * channels];
      for (Index cell = 0; cell < stretch.values.size(); ++cell) {
        stretch.values(cell) = units.channels.to_internal(cell % channels, first[cell]);
      }
      stretches.push_back(std::move(stretch));
    }
  });
  return stretches;
}

Schedule schedule_of(std::span<const HeldStretch> stretches, Index inputs) {
  std::vector<Stretch> views;
  for (const HeldStretch& stretch : stretches) views.push_back(stretch.view());
  return {views, inputs};
}

std::vector<Index> insert_times(HeldStretch& stretch, std::span<const double> times) {
  const Index rows = stretch.values.rows();
  Numbers merged;
  std::vector<Index> places, moved;
  auto wanted = times.begin();
  for (Index row = 0; row < rows; ++row) {
    moved.push_back(std::ssize(merged));
    merged.push_back(stretch.time[row]);
    const double next = row + 1 < rows ? stretch.time[row + 1] : HUGE_VAL;
    for (; wanted != times.end() && *wanted < next; ++wanted) {
      if (*wanted > merged.back()) merged.push_back(*wanted);
      places.push_back(std::ssize(merged) - 1);
    }
  }
  Matrix values = Matrix::Constant(std::ssize(merged), stretch.values.cols(), NAN);
  for (Index row = 0; row < rows; ++row) values.row(moved[row]) = stretch.values.row(row);
  if (stretch.view().continues()) merged.push_back(stretch.time.back());
  stretch.time = std::move(merged);
  stretch.values = std::move(values);
  return places;
}

}  // namespace hsde
