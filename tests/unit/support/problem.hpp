#pragma once

#include <memory>

#include "objective/objective.hpp"
#include "support/samples.hpp"

namespace hsde {

/// Trials at the given times, in typical gaps. It points into itself, so it stays where it is made.
struct ToyTimes : TrialTimes {
  ToyTimes(const NumberRows& gaps_of_trials, double gap);
  ToyTimes(const ToyTimes&) = delete;
  ToyTimes& operator=(const ToyTimes&) = delete;
  ~ToyTimes() = default;

  Numbers storage;
};

/// Unequal trials, with one row, repeated and nearly coincident times, and short and long gaps.
[[nodiscard]] NumberRows ragged_trials();

/// A small model with the family `posterior`. Its mesh both merges and splits ragged trials.
[[nodiscard]] Options problem_options(const std::string& posterior, const std::string& drift,
                                      int dim = 2);

/// What one rank would hold.
struct Part {
  Partition partition;
  Index offset = 0;  // of `points` among all ranks' numbers
  Numbers points;
};

/// A model and a posterior at their starting values, on random data with missing cells.
struct ToyProblem {
  explicit ToyProblem(const Options& given, const NumberRows& trials = ragged_trials(),
                      Index channels = 2, InputTrack known = {});

  /// Partition `index` of `count`, with the margin of rows that a first guess needs.
  [[nodiscard]] Part part(Index index, Index count);
  /// Moves the parameters and the points of `whole` away from their special starting values.
  void disturb();

  Options options;
  Samples samples;
  InputTrack track;  // of two inputs, for all trials; or empty
  StartingPoint start;
  ToyTimes trial_times;
  Numbers values;
  Model model;
  std::unique_ptr<Posterior> posterior;
  Part whole;
};

struct Evaluation {
  double loss = 0;
  Numbers shared, points;  // gradients
};

/// With empty `pass.runs`, over all of `part`.
[[nodiscard]] Evaluation evaluate(Objective& objective, const ToyProblem& problem, const Part& part,
                                  Pass pass);

}  // namespace hsde
