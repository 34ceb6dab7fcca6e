#include "linear/effort.hpp"

#include <algorithm>

#include "linear/components.hpp"
#include "linear/schedule.hpp"

namespace hsde {

EffortModel::EffortModel(std::span<const TrialRows> trials, const SampleSize& size) : size_(size) {
  std::vector<Stretch> stretches;
  for (const TrialRows& trial : trials) stretches.push_back(Stretch::fitted_rows(trial));
  const Schedule schedule(stretches, size.inputs);
  gaps_ = static_cast<double>(schedule.gaps.size());
  for (const Cohort& cohort : schedule.cohorts) {
    covariances_ += static_cast<double>(cohort.steps.size());
    pieces_ += static_cast<double>(cohort.piece_gaps.size());
  }
}

double EffortModel::evaluation(Index states) const {
  const auto k = static_cast<double>(states);
  const auto d = static_cast<double>(size_.channels);

  const double nanoseconds = 2e4 + covariances_ * (400 + 0.25 * std::pow(k + d + 4, 3)) +
                             gaps_ * (2000 + 3 * std::pow(k + 4, 3)) + pieces_ * (100 + k * k) +
                             static_cast<double>(size_.rows) * (30 + k * (k + d));
  return 1e-9 * nanoseconds;
}

double EffortModel::evaluation(const Structure& structure) const {
  return evaluation(StateLayout(structure, size_.channels).states);
}

// Some thousands of evaluations of a model with a state a channel, and a few more.
double EffortModel::budget() const {
  return std::clamp(2000 * evaluation(std::min(size_.channels, Index{40}) + 8), 4.0, 60.0);
}

Index affordable_rows(Index channels) {
  return channels > most_direct_channels ? 1000 : std::min<Index>(30000 / channels, 3000);
}

}  // namespace hsde
