#pragma once

#include "filter/trial_effects.hpp"
#include "hsde/paths.hpp"
#include "model/model.hpp"

namespace hsde {

/// Makes a Mechanism easier to fit from far away.
struct Relaxation {
  double slack = 0;     // a further diffusion of every state, which keeps it near the data
  bool pooled = false;  // every trial is the typical one
};

/// -log p(row | earlier rows) [points, fitted rows] of the `trials`, one after another; with
/// effects, a trial's total stands at its first row. `points` has values for these `entries` of the
/// model's Parameters. Infinite where the filter fails. A lane takes a point, and the ranks share
/// those and the trials, so the result is the same on any number of them. Collective.
[[nodiscard]] Matrix mechanism_losses(const Communicator& comm, const Model& model,
                                      const std::vector<TrialRows>& trials,
                                      const std::vector<Index>& entries, const Matrix& points,
                                      Relaxation relaxation = {});

/// The same, of all fitted rows of `data` under the model's values.
[[nodiscard]] Vector mechanism_losses(const Model& model, const Dataset& data);

/// This rank's trials. Collective.
[[nodiscard]] PosteriorTable tabulate_mechanism(const Model& model, const Dataset& data);

}  // namespace hsde
