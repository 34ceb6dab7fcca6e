#pragma once

#include "inference/training.hpp"

// The stages that lower the nELBO (docs/method.md). Each keeps its state in the Training, and takes
// the driver's timers and notices. All is collective.

namespace hsde {

/// On the stochastic loss.
[[nodiscard]] std::unique_ptr<Stage> make_adam(Training& training, Driver& driver);

inline constexpr Index lbfgs_history = 20;
/// The vectors of the posterior's size that a fit by L-BFGS holds, TAO's included.
inline constexpr Index lbfgs_vectors = 3 * lbfgs_history + 20;

/// PETSc's, on a deterministic loss.
[[nodiscard]] std::unique_ptr<Stage> make_lbfgs(Training& training, Driver& driver);

/// Newton-like steps on the posterior alone, with a line search for each trial. It is finished,
/// and not converged, if they stall.
[[nodiscard]] std::unique_ptr<Stage> make_natural_gradient(Training& training, Driver& driver);
/// Quasi-Newton steps on the model and the posterior together, from the natural gradient of each.
[[nodiscard]] std::unique_ptr<Stage> make_natural_learning(Training& training, Driver& driver);

/// Quasi-Newton steps on the Kalman likelihood of an exact model, or on the filter's of a
/// Mechanism.
[[nodiscard]] std::unique_ptr<Stage> make_exact_fit(Training& training);
/// Draws of a structured model that it has fitted. None where they would take long: the data are
/// then many, and the model's wider variances stand in.
[[nodiscard]] Uncertainty draw_structure(Training& training);

}  // namespace hsde
