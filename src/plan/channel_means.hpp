#pragma once

#include <algorithm>
#include <cmath>

#include "data/dataset.hpp"
#include "posterior/mesh.hpp"

namespace hsde {

/// A value of one channel, between those of the rows on either side. NaN stands for what is
/// missing.
struct Neighbourhood {
  Index channel, row;
  double before, value, after;
  double gap_before, gap_after;
};

/// Statistics of each channel over the fitted rows, of which each rank takes an even share.
class ChannelMeans {
 public:
  /// Of the logarithms of the channels that have a `log_scale`, as in a Standardization.
  /// Collective.
  ChannelMeans(const Dataset& data, const TrialTimes& trial_times, const Numbers& log_scale = {})
      : comm_(&data.comm()),
        trial_times_(&trial_times),
        channels_(std::ssize(data.channels())),
        mine_(comm_->local_range(std::ssize(trial_times.time))),
        first_(std::max<Index>(mine_.begin - 1, 0)),
        values_(data.fetch({first_, std::min(mine_.end + 1, std::ssize(trial_times.time))})) {
    for (std::size_t i = 0; !log_scale.empty() && i < values_.size(); ++i) {
      if (log_scale[i % channels_] != 0) values_[i] = values_[i] > 0 ? std::log(values_[i]) : NAN;
    }
  }

  [[nodiscard]] const Communicator& comm() const { return *comm_; }

  /// Calls `visit(row, its trial's rows, its values)` for this rank's rows.
  template <class Visit>
  void for_each_row(Visit visit) const {
    for (const Range trial : trial_times_->trials) {
      const Index end = std::min(trial.end, mine_.end);
      for (Index row = std::max(trial.begin, mine_.begin); row < end; ++row) {
        visit(row, trial, &values_[(row - first_) * channels_]);
      }
    }
  }

  /// Calls `visit(Neighbourhood)` for this rank's cells.
  template <class Visit>
  void for_each_cell(Visit visit) const {
    const std::span<const double> time = trial_times_->time;
    for_each_row([&](Index row, Range trial, const double* y) {
      const bool first = row == trial.begin;
      const bool last = row + 1 == trial.end;
      for (Index d = 0; d < channels_; ++d) {
        visit(Neighbourhood{d, row, first ? NAN : y[d - channels_], y[d],
                            last ? NAN : y[d + channels_], first ? NAN : time[row] - time[row - 1],
                            last ? NAN : time[row + 1] - time[row]});
      }
    });
  }

  /// For each channel, the mean of `term(Neighbourhood)` where that is not NaN; `none` if it always
  /// is. Collective.
  template <class Term>
  [[nodiscard]] Numbers mean(double none, Term term) const {
    Numbers sums(2 * channels_);
    for_each_cell([&](const Neighbourhood& cell) {
      const double value = term(cell);
      if (std::isnan(value)) return;
      sums[cell.channel] += value;
      sums[channels_ + cell.channel] += 1;
    });
    comm_->reduce(sums);
    for (Index d = 0; d < channels_; ++d) {
      sums[d] = sums[channels_ + d] > 0 ? sums[d] / sums[channels_ + d] : none;
    }
    sums.resize(channels_);
    return sums;
  }

 private:
  const Communicator* comm_;
  const TrialTimes* trial_times_;
  Index channels_;
  Range mine_;
  Index first_;
  Numbers values_;
};

}  // namespace hsde
