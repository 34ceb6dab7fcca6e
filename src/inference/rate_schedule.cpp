#include "inference/rate_schedule.hpp"

#include <cmath>
#include <numbers>

namespace hsde {
namespace {

constexpr std::int64_t latest_plateau = 7500;

}  // namespace

std::int64_t RateSchedule::end(const TrainSpec& train) const {
  return train.steps.value_or(2 * window_end);
}

double RateSchedule::factor(const TrainSpec& train, std::int64_t step) const {
  if (!train.adam()->decays || (!train.steps && decay_start == 0)) return 1;
  const double done =
      static_cast<double>(step - decay_start) / static_cast<double>(end(train) - decay_start);
  return (1 + std::cos(std::numbers::pi * done)) / 2;
}

bool RateSchedule::observe(std::int64_t step, double loss, double tolerance,
                           std::int64_t earliest) {
  if (decay_start > 0) return false;
  if (std::isfinite(loss)) {
    window_sum += loss;
    window_count += 1;
  }
  if (step + 1 < window_end) return false;

  const double mean = window_sum / window_count;
  const bool due = window_end >= earliest;
  const bool plateau = due && std::abs(previous_mean - mean) < tolerance;
  if (plateau || (due && window_end >= latest_plateau)) {
    decay_start = window_end;
    return plateau;
  }
  previous_mean = mean;
  window_sum = window_count = 0;
  window_end += window_end / 2;
  return false;
}

}  // namespace hsde
