#pragma once

#include <cstdint>

#include "plan/plan.hpp"

namespace hsde {

/// When Adam's rate falls, and when training ends (docs/method.md, "Convergence").
///
/// With `train.steps`, the rate falls from the start. Without, it stays at its peak until the mean
/// loss of a window of steps is hardly other than that of the window before, and then falls over as
/// many steps again. It holds numbers only, so that a checkpoint can store it.
struct RateSchedule {
  /// The step at which training ends; until that is decided, the soonest that it can be.
  [[nodiscard]] std::int64_t end(const TrainSpec& train) const;
  /// From 1 at the peak to 0 at the end.
  [[nodiscard]] double factor(const TrainSpec& train, std::int64_t step) const;

  /// Takes note of the `loss` of `step`, if it is finite. A change below `tolerance` is a plateau,
  /// but not before the step `earliest`. Returns whether this step found it.
  bool observe(std::int64_t step, double loss, double tolerance, std::int64_t earliest);

  std::int64_t decay_start = 0;  // with no `train.steps`, 0 until the plateau
  std::int64_t window_end = 200;
  double window_sum = 0, window_count = 0;
  double previous_mean = 0;
};

}  // namespace hsde
