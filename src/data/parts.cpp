#include "data/parts.hpp"

#include <algorithm>

namespace hsde {

Index fitted_rows(const Dataset& data) {
  Index total = 0;
  for (const Trial& trial : data.timeline().trials) total += trial.fitted.size();
  return total;
}

Dataset part_of(const Dataset& data, Index rows) {
  constexpr Index least_trials = 4;
  std::vector<Trial> all = data.timeline().trials;
  std::erase_if(all, [](const Trial& trial) { return trial.fitted.size() == 0; });
  const Index total = fitted_rows(data);
  if (total <= rows) return data.subset(std::move(all));

  const Index trials = std::ssize(all);
  const Index count = std::min(trials, std::max(least_trials, rows * trials / total));
  std::vector<Trial> chosen;
  for (Index n = 0; n < count; ++n) chosen.push_back(all[n * trials / count]);
  // What a short trial leaves of its due goes to the longer ones.
  std::ranges::stable_sort(chosen, {}, [](const Trial& trial) { return trial.fitted.size(); });
  for (Index left = count; Trial & trial : chosen) {
    trial.fitted.end =
        std::min(trial.fitted.end, trial.fitted.begin + std::max<Index>(rows / left--, 1));
    rows -= trial.fitted.size();
  }
  std::ranges::sort(chosen, {}, [](const Trial& trial) { return trial.fitted.begin; });
  return data.subset(std::move(chosen));
}

Dataset hold_out_quarter(const Dataset& part) {
  std::vector<Trial> trials = part.timeline().trials;
  const auto is_held = [&](std::size_t n) { return (trials.size() - 1 - n) % 4 == 0; };
  Index held = 0;
  for (std::size_t n = 0; n < trials.size(); ++n) held += is_held(n) ? trials[n].fitted.size() : 0;
  const Index rows = std::ssize(part.timeline().time);
  const bool whole = 8 * held >= rows && 5 * held <= 3 * rows;
  for (std::size_t n = 0; n < trials.size(); ++n) {
    Trial& trial = trials[n];
    trial.fitted.end -= !whole ? trial.fitted.size() / 4 : is_held(n) ? trial.fitted.size() : 0;
    trial.held_out.begin = trial.fitted.end;
  }
  return part.with_trials(std::move(trials));
}

}  // namespace hsde
