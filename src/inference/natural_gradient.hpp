#pragma once

#include "inference/training.hpp"

namespace hsde {

/// Whether the problem is one for `train_by_natural_gradient`: the elements of a small model that
/// stands still, and memory for their systems. Collective.
[[nodiscard]] bool suits_natural_gradient(const Problem& problem);

/// Newton-like steps on the posterior alone, with a line search for each trial (docs/method.md,
/// "The natural gradient"). If they stall, L-BFGS goes on. As Training::run.
[[nodiscard]] bool train_by_natural_gradient(Training& training);

}  // namespace hsde
