#pragma once

#include "data/transform.hpp"
#include "objective/objective.hpp"

namespace hsde {

struct AdamSpec {
  double learning_rate = 0;
  bool decays = true;
  std::optional<double> clip_norm;  // for each trial; none to clip by the number of values
  std::int64_t kl_warmup = 0;
};

/// An optimiser that compares losses.
struct DeterministicSpec {
  bool natural = false;       // if not, or where that does not apply, it is L-BFGS
  bool adds_samples = false;  // as the rows turn out to be precise
};

struct TrainSpec {
  std::variant<AdamSpec, DeterministicSpec> optimizer;
  std::optional<std::int64_t> steps;  // none if Adam goes on until the loss levels off
  int samples = 1;
  double batch = 1;
  Precision precision = Precision::double_precision;
  std::int64_t seed = 0;
  bool finishes = false;  // a model with few parameters goes on to the optimum of its likelihood
  bool refines = false;   // the degree of the elements rises while that gains
  bool regresses =
      false;  // least squares find the model at the start; the steps, only its posterior

  [[nodiscard]] const AdamSpec* adam() const { return std::get_if<AdamSpec>(&optimizer); }
  [[nodiscard]] const DeterministicSpec* deterministic() const {
    return std::get_if<DeterministicSpec>(&optimizer);
  }
};

/// What a plan is made from, and what a run stores of it.
struct Recipe {
  Options given;  // as the user said it
  Options deck;   // the same, with every default
  Units units;
  std::vector<std::string> channels, inputs;
  bool inferred = false;  // the model was fitted by another run, and stays as it is
  /// Of the elements, if they were refined after training. The deck keeps its own, and so repeats
  /// the fit.
  std::optional<int> refined_degree{};
};

/// All that is decided before training, in types. Whoever holds one holds it constant.
struct Plan {
  /// Refuses a name that is no choice of its key.
  explicit Plan(Recipe from);

  /// With all values zero, and with the blocks of the posterior, which goes to `family`.
  [[nodiscard]] std::unique_ptr<Model> make_model(
      std::unique_ptr<Posterior>* family = nullptr) const;
  /// Each is null if the posterior is of another family.
  [[nodiscard]] const ElementSpec* elements() const {
    return posterior ? std::get_if<ElementSpec>(&*posterior) : nullptr;
  }
  [[nodiscard]] const SimulatedSpec* simulated() const {
    return posterior ? std::get_if<SimulatedSpec>(&*posterior) : nullptr;
  }

  Recipe recipe;
  Transform transform;
  ModelSpec model;
  std::optional<PosteriorSpec> posterior;  // none for an exact model, or for equations
  CorrectionSpec correction;
  TrainSpec train;
  /// Of the states, then the inputs. A state that is a channel has its name; others are x1, x2, ...
  std::vector<std::string> variables;
};

// The tables of a deck that has its defaults, in types.
[[nodiscard]] ModelSpec spec_of(const ModelOptions& model);
[[nodiscard]] PosteriorSpec spec_of(const PosteriorOptions& posterior, const ModelSpec& model);
[[nodiscard]] CorrectionSpec spec_of(const CorrectionOptions& correction);

}  // namespace hsde
