#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/dataset.hpp"
#include "linalg/dense.hpp"
#include "model/forcing.hpp"
#include "model/observation/likelihood.hpp"

namespace hsde {

[[nodiscard]] inline Range all_rows(const Trial& trial) {
  return {trial.fitted.begin, trial.held_out.end};
}

/// It points into `data` and `units`.
[[nodiscard]] inline Forcing forcing_of(const Dataset& data, const Trial& trial,
                                        const Units& units) {
  return {data.inputs().track_of(trial), data.timeline().time[trial.fitted.begin], units};
}

/// A whole trial on one rank, in internal units. Its rows are counted from 0.
struct TrialRows {
  [[nodiscard]] Index size() const { return std::ssize(time); }
  /// Puts a row in every lane.
  void load(Index row, Observed<double>& y) const;

  Index number = 0;  // among all ranks' trials
  std::string id;
  Index fitted = 0;    // rows before the first that is held out
  Numbers time;        // in typical gaps since the first row
  Matrix values;       // [rows, D]; NaN where missing
  Numbers exposure{};  // in the user's units; zero for the typical one
  Forcing forcing{};
};

/// The trials that this rank's `tasks` belong to, when each trial has `tasks_a_trial` of them.
[[nodiscard]] inline Range trials_of(Range tasks, Index tasks_a_trial) {
  if (tasks.size() == 0) return {};
  return {tasks.begin / tasks_a_trial, (tasks.end - 1) / tasks_a_trial + 1};
}

/// Some consecutive rows of a trial, counted from its first: a task for one rank.
struct RowRun {
  Index trial = 0;
  Range rows;
};

/// The fitted or the held-out rows, the `part`, of each trial, in even runs of at most `longest`.
[[nodiscard]] std::vector<RowRun> cut_rows(const std::vector<Trial>& trials, Range Trial::*part,
                                           Index longest);

/// Copies the data's trials `wanted` to this rank. Collective.
[[nodiscard]] std::vector<TrialRows> fetch_trials(const Dataset& data, const Units& units,
                                                  Range wanted);

}  // namespace hsde
