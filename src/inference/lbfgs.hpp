#pragma once

#include "inference/training.hpp"

namespace hsde {

inline constexpr Index lbfgs_history = 20;
/// The vectors of the posterior's size that a fit by L-BFGS holds, TAO's included.
inline constexpr Index lbfgs_vectors = 3 * lbfgs_history + 20;

/// PETSc's L-BFGS on a deterministic loss (docs/method.md, "L-BFGS"). As Training::run.
[[nodiscard]] bool train_by_lbfgs(Training& training);

}  // namespace hsde
