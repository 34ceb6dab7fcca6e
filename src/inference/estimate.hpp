#pragma once

#include <functional>

#include "helmholtz/path_cost.hpp"
#include "hsde/scores.hpp"
#include "inference/problem.hpp"

namespace hsde {

/// The mean of independent `replicates`, of which there are at least two.
[[nodiscard]] Estimate mean_of(std::span<const double> replicates);

/// The nELBO of the problem's posterior under `model`, in double precision, with accurate
/// coefficients, from draws that training never uses. If `hurry` says so on any rank, it takes
/// fewer. Collective.
[[nodiscard]] Estimate estimate_nelbo(const Problem& problem, const Model& model,
                                      const std::function<bool()>& hurry = {});

struct Effort {
  Index replicates = 0;
  Index times = 0;  // in each segment
};

/// The same, in the way of `settings`.
[[nodiscard]] Estimate estimate_nelbo(const Problem& problem, const Model& model,
                                      const PathSettings& settings, Effort effort,
                                      const std::function<bool()>& hurry = {});

/// A looser and noisier one, at the cost of about one step of training.
[[nodiscard]] Estimate estimate_nelbo_quickly(const Problem& problem, const Model& model);

}  // namespace hsde
