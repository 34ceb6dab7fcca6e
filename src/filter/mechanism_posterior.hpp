#pragma once

#include "filter/trial_effects.hpp"
#include "hsde/paths.hpp"

// What some rows say of the states of a Mechanism, and of the effects that follow them in a Model's
// state. Each call fails if the filter does.

namespace hsde {

/// After the first `rows` of `trial`. If `known` rows led to `state`, it may go on from there.
void filter_mechanism(MechanismKernel& kernel, const TrialRows& trial, Index known, Index rows,
                      Gaussian& state);

/// Adds a row for each distinct time of the trial's fitted rows, as the trial `number`. `times` are
/// the user's.
void tabulate_mechanism(MechanismKernel& kernel, const TrialRows& trial, const double* times,
                        Index number, PosteriorTable& table);

/// Draws of the states [times, K] from the posterior of a trial's fitted rows.
class MechanismPaths {
 public:
  /// `times` rise.
  MechanismPaths(MechanismKernel& kernel, const TrialRows& trial, const Numbers& times);

  [[nodiscard]] Matrix draw(std::int64_t seed, Index path);

  /// One step of the filter, as a smoother needs it.
  struct Step {
    Gaussian predicted, filtered;
    Matrix gain;  // of the state before on this one
  };

 private:
  MechanismFilter filter_;
  TrialRows grid_;           // the rows, with an empty one at each of the times
  std::vector<Index> rows_;  // where those are
  Gaussian effects_;
  std::vector<Step> steps_;
};

}  // namespace hsde
