#include "data/holdout.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <unordered_set>

#include "base/spelling.hpp"

namespace hsde {
namespace {

std::vector<bool> choose(const std::vector<Trial>& trials, const std::vector<std::string>& ids) {
  std::unordered_set<std::string_view> unseen(ids.begin(), ids.end());
  std::vector<bool> chosen;
  chosen.reserve(trials.size());
  for (const Trial& trial : trials) chosen.push_back(unseen.erase(trial.id) > 0);
  for (const std::string& id : ids) {
    if (!unseen.contains(id)) continue;
    std::vector<std::string> known;
    known.reserve(trials.size());
    for (const Trial& trial : trials) known.push_back(trial.id);
    refuse("data.holdout_trials has \"{}\", but no trial has that id. Did you mean \"{}\"?", id,
           nearest(id, known));
  }
  return chosen;
}

/// The middle trial of each of several equal runs, so that a drift over the trials is sampled.
std::vector<bool> choose(const std::vector<Trial>& trials, double fraction) {
  if (!(0 <= fraction && fraction < 1)) {
    refuse("data.holdout_trials is {}, but a fraction must be at least 0 and below 1.", fraction);
  }
  const Index total = std::ssize(trials);
  std::vector<bool> chosen(total);
  if (fraction == 0) return chosen;
  const Index rounded = std::llround(fraction * static_cast<double>(total));
  const Index count = std::max<Index>(1, std::min(rounded, total - 1));
  for (Index run = 0; run < count; ++run) chosen[(2 * run + 1) * total / (2 * count)] = true;
  return chosen;
}

}  // namespace

void hold_out(std::vector<Trial>& trials, const DataOptions& options) {
  if (options.holdout < 0) refuse("data.holdout is {}, but must be at least 0.", options.holdout);
  const std::vector<bool> whole = std::visit(
      [&](const auto& choice) { return choose(trials, choice); }, options.holdout_trials);
  if (std::find(whole.begin(), whole.end(), false) == whole.end()) {
    refuse(
        "data.holdout_trials leaves none of the {} trial(s) to fit. Hold out fewer, or hold out "
        "the end of each with data.holdout.",
        trials.size());
  }
  for (std::size_t i = 0; i < trials.size(); ++i) {
    Trial& trial = trials[i];
    const Range rows = trial.fitted;
    if (!whole[i] && rows.size() <= options.holdout) {
      refuse(
          "data.holdout = {} leaves nothing to fit of trial \"{}\", which has {} row(s). Lower it.",
          options.holdout, trial.id, rows.size());
    }
    const Index cut = whole[i] ? rows.begin : rows.end - options.holdout;
    trial.fitted = {rows.begin, cut};
    trial.held_out = {cut, rows.end};
  }
}

}  // namespace hsde
