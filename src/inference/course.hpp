#pragma once

#include "inference/fitted.hpp"
#include "inference/likelihood/likelihood_fit.hpp"
#include "inference/training.hpp"

namespace hsde {

/// How the model was chosen, if the deck left that to the data.
struct Choice {
  std::string model;  // in plain words
  std::vector<Candidate> candidates;
  double seconds = 0;
  std::vector<Rival> rivals{};
};

/// The stages of a fit, in order, and how far they have come: all that a checkpoint holds. A later
/// stage never changes what an earlier one left, so a finished fit can be trained on. Every call is
/// collective.
struct Course {
  /// Runs what is left, and ends in a checkpoint. Returns false if it had to stop.
  [[nodiscard]] bool run(Driver& driver);
  /// The fit as it stands, with its nELBO, and with remarks on it if it is `finished`.
  [[nodiscard]] Fitted conclude(Driver& driver, bool finished) const;

  /// The model as the stages so far have left it.
  [[nodiscard]] std::unique_ptr<Model> model() const;
  /// The training whose posterior belongs to that model.
  [[nodiscard]] const Training& last() const { return refit ? *refit : *training; }
  /// A training of the posterior alone, from the last one, with elements of `degree`.
  [[nodiscard]] std::unique_ptr<Training> start_refit(int degree) const;

  std::unique_ptr<Training> training;  // on the bound
  Choice choice{};
  std::optional<LikelihoodFit> likelihood{};
  Numbers conditioned{};  // the parameters, once a Gaussian process has its last covariance
  std::optional<Equations> equations{};  // once they are found; empty if they cannot be
  Uncertainty of_equations{};
  std::unique_ptr<Training> refit{};  // after the model has changed, or on finer elements
  double replaced_seconds = 0;        // of the refits before that one
};

/// A trained model as it is used: confined to where the states were. Collective.
[[nodiscard]] std::unique_ptr<Model> settled_model(const Problem& problem);

/// The nELBO of the fitted rows of `data` under `model`, and whether its inference converged.
[[nodiscard]] std::pair<Estimate, bool> infer_nelbo(const Dataset& data, const Options& options,
                                                    const Model& model, const Notify& notify);

}  // namespace hsde
