#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "inference/loss.hpp"
#include "inference/rate_schedule.hpp"

namespace hsde {

/// A number for each parameter that this rank updates: of its shard of the shared ones, and of its
/// control points.
struct Shard {
  explicit Shard(const Problem& problem);

  DistributedVector shared, points;
};

struct AdamState {
  explicit AdamState(const Problem& problem) : mean(problem), square(problem), snapshot(problem) {}

  Shard mean, square;  // moving averages of the gradient and of its square
  Shard snapshot;      // recent parameters with a good loss
};

/// With the Problem's values, all that decides how training goes on. A checkpoint stores it.
struct TrainingState {
  /// Collective.
  explicit TrainingState(const Problem& problem);

  std::int64_t step = 0;
  RateSchedule schedule;
  std::int64_t moments_start = 0;  // the step at which Adam's moments were last zero
  std::int64_t skipped = 0;
  std::int64_t skipped_in_a_row = 0;
  std::int64_t rollbacks = 0;
  std::int64_t converged = 0;  // 1 once the loss has stopped falling
  double seconds = 0;
  double first_loss = 0;
  double snapshot_loss = 0;
  std::optional<AdamState> adam;
  std::vector<double> history;  // [steps, 2]: seconds and loss; on the root only
};

/// What training needs from whoever runs it.
struct Supervisor {
  std::function<Requests()> poll;      // on each rank, before each step
  std::function<void()> checkpoint;    // collective
  std::function<void(double)> report;  // on each rank, with the loss of each step
  Notify notify;
};

/// One job's training. It refers to what it is made from.
struct Training {
  Problem& problem;
  TrainingState& state;
  const Supervisor& supervisor;
  Timers& timers;

  /// Trains until `train.steps`, or convergence. Returns false if it was asked to stop. Collective.
  [[nodiscard]] bool run();

  /// Counts a step, and adds it to the history.
  void record(double loss);
  /// Fails unless the loss at the starting values is finite.
  void set_first_loss(double loss);

  double clock = 0;  // when `state.seconds` was last brought up to date
};

/// The times at which the path cost is taken in a step, on all ranks.
[[nodiscard]] Index samples_per_step(const Problem& problem);

}  // namespace hsde
