#include "analysis/trial_choice.hpp"

#include <algorithm>

namespace hsde {

std::vector<Trial> all_held_out(std::vector<Trial> trials) {
  for (Trial& trial : trials) trial.held_out.begin = trial.fitted.end = trial.fitted.begin;
  return trials;
}

std::vector<Trial> leading_trials(const std::vector<Trial>& trials, Index rows) {
  std::vector<Trial> kept;
  for (auto next = trials.begin(); next != trials.end() && rows > 0; ++next) {
    Trial& trial = kept.emplace_back(*next);
    trial.held_out.end = trial.held_out.begin + std::min(trial.held_out.size(), rows);
    rows -= trial.fitted.size() + trial.held_out.size();
  }
  return kept;
}

}  // namespace hsde
