#pragma once

#include <vector>

#include "linear/schedule.hpp"

namespace hsde {

/// The fitted rows of all trials, end to end, cut into a nearly even run for each rank. A cut that
/// would fall near the end of a trial is moved there. It points into `data`.
class RowCuts {
 public:
  explicit RowCuts(const Dataset& data);

  /// The trials that have rows to fit.
  [[nodiscard]] const std::vector<const Trial*>& trials() const { return trials_; }
  /// A rank's rows of one of those, as rows of the timeline.
  struct Part {
    Index trial = 0;
    Range rows;
  };
  [[nodiscard]] std::vector<Part> parts_of(int rank) const;
  [[nodiscard]] int rank_of(Index trial, Index timeline_row) const;
  /// Whether any trial lies on several ranks.
  [[nodiscard]] bool splits_a_trial() const { return splits_; }

 private:
  [[nodiscard]] Index trial_at(Index row) const;

  std::vector<const Trial*> trials_;
  std::vector<Index> starts_{0};  // [trials + 1]
  std::vector<Index> cuts_;       // [ranks + 1]
  bool splits_ = false;
};

/// A Stretch that owns its rows.
struct HeldStretch {
  [[nodiscard]] Stretch view() const { return {time, view_of(values), forcing, opens}; }

  Numbers time;
  Matrix values;
  Forcing forcing;
  bool opens = true;
};

/// Copies `parts`, which rise, to this rank. They point into `data` and `units`. Collective.
[[nodiscard]] std::vector<HeldStretch> fetch_stretches(const Dataset& data, const Units& units,
                                                       const RowCuts& cuts,
                                                       std::span<const RowCuts::Part> parts);

[[nodiscard]] Schedule schedule_of(std::span<const HeldStretch> stretches, Index inputs);

/// Adds a blank row at each of `times`, which rise and lie before the next stretch, unless there is
/// a row. Returns the row of each. A time before the first row counts as that row's.
std::vector<Index> insert_times(HeldStretch& stretch, std::span<const double> times);

}  // namespace hsde
