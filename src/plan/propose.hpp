#pragma once

#include "data/dataset.hpp"
#include "plan/plan.hpp"

// From what the user said, and the data, to a Plan.

namespace hsde {

/// A plan, and where its training starts.
struct Proposal {
  Plan plan;
  StartingPoint start;
  ModelOptions given_values{};          // which win over `start`
  std::vector<std::string> warnings{};  // about the data
};

/// To learn a model. Collective.
[[nodiscard]] Proposal propose_fit(const Dataset& data, const Options& given);

/// The same, for a deck with equations.
[[nodiscard]] Proposal propose_mechanism(const Dataset& data, const Options& given);
/// Refuses a value that the law of its channel cannot give. Collective.
void check_laws(const Dataset& data, const EquationSystem& system);

/// To find the posterior of `data` under a `fitted` model. `given` are from `inference_options`.
[[nodiscard]] Proposal propose_inference(const Dataset& data, const Options& given,
                                         const Model& fitted);

/// How to read `paths` as a fitted `run` read its data, and to find their posterior; then
/// `overrides`, which may not touch the model.
[[nodiscard]] Options inference_options(const Recipe& run,
                                        const std::vector<std::filesystem::path>& paths,
                                        const std::vector<std::string>& overrides);

}  // namespace hsde
