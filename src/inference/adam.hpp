#pragma once

#include "inference/training.hpp"

namespace hsde {

/// Adam on the stochastic loss (docs/method.md, "Adam"). As Training::run.
[[nodiscard]] bool train_by_adam(Training& training);

}  // namespace hsde
