#pragma once

#include <span>

#include "objective/objective.hpp"

namespace hsde {

/// This rank's part of the Fisher information of the model's `entries`, were the states known to
/// be as the posterior says (docs/method.md, "Natural-gradient learning"). It is a sum over some
/// draws, which do not depend on the ranks, at times graded as in the `pass` of `objective`.
[[nodiscard]] Matrix model_fisher(const Model& model, const Posterior& posterior,
                                  const Partition& partition, std::span<const double> points,
                                  std::span<const Index> entries, const Objective& objective,
                                  const Pass& pass);

}  // namespace hsde
