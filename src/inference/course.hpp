#pragma once

#include "inference/fitted.hpp"
#include "inference/training.hpp"

namespace hsde {

/// How the model was chosen, if the deck left that to the data.
struct Choice {
  std::string model;  // in plain words
  std::vector<Candidate> candidates;
  double seconds = 0;
};

/// The stages of a fit, in order, and how far they have come: all that a checkpoint holds. A later
/// stage never changes what an earlier one left, so a finished fit can be trained on. Every call is
/// collective.
struct Course {
  /// Runs what is left, and ends in a checkpoint. Returns false if it had to stop.
  [[nodiscard]] bool run(Driver& driver);
  /// The fit as it stands, with its nELBO, and with remarks on it if it is `finished`.
  [[nodiscard]] Fitted conclude(Driver& driver, bool finished) const;

  /// Starts `refit` from the trained posterior.
  void start_refit();

  std::unique_ptr<Training> training;
  std::optional<Equations> equations{};  // once they are found; empty if they cannot be
  std::unique_ptr<Training> refit{};     // of the posterior alone, after terms were dropped
  Choice choice{};
};

/// A trained model as it is used: confined to where the states were, and without the terms that
/// `equations` drop. Collective.
[[nodiscard]] std::unique_ptr<Model> settled_model(const Problem& problem,
                                                   const std::optional<Equations>& equations = {});

/// The nELBO of the fitted rows of `data` under `model`, and whether its inference converged.
[[nodiscard]] std::pair<Estimate, bool> infer_nelbo(const Dataset& data, const Options& options,
                                                    const Model& model, const Notify& notify);

}  // namespace hsde
