#include "filter/trial_rows.hpp"

#include <cmath>

namespace hsde {

void TrialRows::load(Index row, Observed<double>& y) const {
  y.clear();
  y.exposure = exposure[row];
  for (Index d = 0; d < values.cols(); ++d) {
    y.set(d, 0, values(row, d));
    for (auto* column : {&y.value, &y.weight, &y.side}) (*column)(d) = (*column)(d)[0];
  }
}

std::vector<TrialRows> fetch_trials(const Dataset& data, const Units& units, Range wanted) {
  const Timeline& timeline = data.timeline();
  Range span;
  if (wanted.size() > 0) {
    span = {all_rows(timeline.trials[wanted.begin]).begin,
            all_rows(timeline.trials[wanted.end - 1]).end};
  }
  const Numbers values = data.fetch(span);
  const Index channels = units.channels.size();
  std::vector<TrialRows> trials;
  for (Index number = wanted.begin; number < wanted.end; ++number) {
    const Trial& trial = timeline.trials[number];
    const Range rows = all_rows(trial);
    TrialRows local{number, trial.id, trial.fitted.size(), {}, Matrix(rows.size(), channels)};
    local.forcing = forcing_of(data, trial, units);
    for (Index row = rows.begin; row < rows.end; ++row) {
      local.exposure.push_back(timeline.exposure.empty() ? 0 : timeline.exposure[row]);
      local.time.push_back((timeline.time[row] - timeline.time[rows.begin]) / units.time);
      for (Index d = 0; d < channels; ++d) {
        local.values(row - rows.begin, d) =
            units.channels.to_internal(d, values[(row - span.begin) * channels + d]);
      }
    }
    trials.push_back(std::move(local));
  }
  return trials;
}

std::vector<RowRun> cut_rows(const std::vector<Trial>& trials, Range Trial::*part, Index longest) {
  std::vector<RowRun> runs;
  for (Index n = 0; n < std::ssize(trials); ++n) {
    const Range rows = trials[n].*part;
    const Index first = rows.begin - trials[n].fitted.begin;
    const Index count = (rows.size() + longest - 1) / longest;
    for (Index i = 0; i < count; ++i) {
      const Range run = even_part(rows.size(), i, count);
      runs.push_back({n, {first + run.begin, first + run.end}});
    }
  }
  return runs;
}

}  // namespace hsde
