#include "posterior/first_guess.hpp"

namespace hsde {
namespace {

constexpr Index search_rows = 16;  // how far to look for a value to fill a missing cell

double interpolate(double t, double t0, double y0, double t1, double y1) {
  return t1 > t0 ? y0 + (y1 - y0) * std::clamp((t - t0) / (t1 - t0), 0.0, 1.0) : y0;
}

}  // namespace

Index FirstGuess::reach(Index dim, Index channels) {
  return search_rows + dim / channels + 2;
}

FirstGuess::FirstGuess(const Partition& partition, const StartingPoint& start)
    : partition_(&partition),
      dim_(start.units.states.size()),
      states_(partition.rows.size() * dim_) {
  const auto& segments = partition.mesh.segments;
  if (segments.empty()) return;
  for (Index trial = segments.front().trial; trial <= segments.back().trial; ++trial) {
    guess_trial(trial, start);
  }
}

double FirstGuess::filled_value(Index trial, Range rows, Index row, Index channel) const {
  const auto nearest = [&](Index direction) {
    for (Index at = row; rows.contains(at) && std::abs(at - row) <= search_rows; at += direction) {
      if (!std::isnan(partition_->value(at, channel))) return at;
    }
    return Index{-1};
  };
  const Index before = nearest(-1);
  const Index after = nearest(1);
  if (before < 0 && after < 0) return 0;
  if (before < 0 || after < 0) return partition_->value(std::max(before, after), channel);
  const TrialTimes& trial_times = *partition_->trial_times;
  return interpolate(trial_times.elapsed(trial, row), trial_times.elapsed(trial, before),
                     partition_->value(before, channel), trial_times.elapsed(trial, after),
                     partition_->value(after, channel));
}

void FirstGuess::guess_trial(Index trial, const StartingPoint& start) {
  const Range whole = partition_->trial_times->trials[trial];
  const Range rows{std::max(whole.begin, partition_->rows.begin),
                   std::min(whole.end, partition_->rows.end)};
  const Index channels = partition_->channels;
  for (Index row = rows.begin; row < rows.end; ++row) {
    std::copy_n(start.projection_offset.begin(), dim_, &state(row, 0));
    for (Index d = 0; d < channels; ++d) {
      const double value = filled_value(trial, rows, row, d);
      for (Index k = 0; k < dim_; ++k) state(row, k) += start.projection[k * channels + d] * value;
    }
    for (Index k = 0; k < dim_; ++k)
      state(row, k) = std::clamp(state(row, k), -start.farthest_guess, start.farthest_guess);
  }
  // States beyond the channels start as differences of earlier ones. Zero would be a saddle point.
  for (Index k = start.seen_states; k < dim_; ++k) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      state(row, k) += (state(std::min(row + 1, rows.end - 1), k - start.seen_states) -
                        state(std::max(row - 1, rows.begin), k - start.seen_states)) /
                       2;
    }
  }
}

void FirstGuess::states_at(const Segment& segment, double position,
                           std::span<double> states) const {
  const TrialTimes& trial_times = *partition_->trial_times;
  const Range trial = trial_times.trials[segment.trial];
  const double time = segment.start + position * segment.length;
  // Rounding may put `time` on either side of a row; the margin keeps to one, at repeated times
  // too.
  Index after = segment.rows.begin;
  while (after < trial.end - 1 && after < segment.rows.end &&
         trial_times.elapsed(segment.trial, after) < time - 1e-9) {
    ++after;
  }
  const Index before = std::max(after - 1, trial.begin);
  for (Index k = 0; k < dim_; ++k) {
    const auto at = [&](Index row) { return states_[(row - partition_->rows.begin) * dim_ + k]; };
    states[k] = interpolate(time, trial_times.elapsed(segment.trial, before), at(before),
                            trial_times.elapsed(segment.trial, after), at(after));
  }
}

}  // namespace hsde
