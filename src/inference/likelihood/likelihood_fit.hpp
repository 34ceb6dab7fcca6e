#pragma once

#include "inference/driver.hpp"
#include "inference/likelihood/particle_ascent.hpp"
#include "inference/problem.hpp"
#include "linear/bfgs.hpp"

namespace hsde {

/// Takes a model with few parameters from the optimum of its bound to that of its likelihood, and
/// finds their uncertainty (docs/method.md, "The likelihood finishes"). It is plain data, alike on
/// every rank.
struct LikelihoodFit {
  enum class Phase { starting, gaussian, particles, hessian, axes, draws, finished };

  /// Whether the problem's parameters are few, and its rows not too many.
  [[nodiscard]] static bool suits(const Problem& problem);

  /// `model` is a copy of the problem's, as trained, which it changes. Returns false if it had to
  /// stop. Collective.
  [[nodiscard]] bool run(const Problem& problem, Model& model, Driver& driver);

  /// Gives `model` the best values so far, and their uncertainty once that is known.
  void impose(Model& model) const;
  /// Whether it ended at an optimum. False, too, if no filter could follow the data.
  [[nodiscard]] bool converged() const;
  [[nodiscard]] bool used_particles() const { return particles.last_move.size() > 0; }

  [[nodiscard]] Numbers save() const;
  void restore(const Numbers& saved);

  Phase phase = Phase::starting;
  Index done = 0;  // of the phase's rows or moves
  double seconds = 0;
  Vector point;              // the model's free entries
  std::vector<Bfgs> starts;  // on the Gaussian filter's loss; the best is first in the end
  std::vector<Vector> sd;    // for each start, of each entry were the others known
  ParticleAscent particles{};
  Matrix hessian;
  Matrix moves;        // of one standard deviation each, by Laplace's approximation
  Matrix axes, draws;  // those, and the draws, cut to the loss's valley
};

}  // namespace hsde
