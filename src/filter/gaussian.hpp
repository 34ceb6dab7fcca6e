#pragma once

#include "linalg/dense.hpp"

// The algebra of linear Gaussian models.

namespace hsde {

struct Gaussian {
  Vector mean;
  Matrix covariance;
};

/// psi(x) = exp(shift . x - x^T precision x / 2): what some rows say about a state.
struct Potential {
  [[nodiscard]] static Potential flat(Index dim) {
    return {Matrix::Zero(dim, dim), Vector::Zero(dim)};
  }

  Matrix precision;
  Vector shift;
};

/// x' ~ N(mean(x), covariance).
struct Transition {
  AffineMap mean;
  Matrix covariance;
};

/// A draw x = mu + root z, with z standard normal, tilted by a Potential of x. Under the tilt,
/// factor^T z - (pull - gain mu) is standard normal.
struct Tilt {
  Tilt() = default;
  Tilt(const Matrix& covariance, const Potential& potential);

  Matrix root;
  Matrix factor, inverse_factor;  // lower; factor factor^T = I + root^T precision root
  Matrix gain;
  Vector pull;
};

/// An upper bound on the moduli of the eigenvalues, and near the largest.
[[nodiscard]] double fastest_rate(const Matrix& matrix);

/// The exact transition of dx = drift(x) dt + G dW over `length`, where `noise` is G G^T.
[[nodiscard]] Transition transition_of(const AffineMap& drift, const Matrix& noise, double length);

[[nodiscard]] Gaussian predict(const Gaussian& state, const Transition& transition);

/// The normalised product of the two. `divergence`, if given, receives KL(result || state).
[[nodiscard]] Gaussian condition(const Gaussian& state, const Potential& potential,
                                 double* divergence = nullptr);

/// E[potential(x') | x] up to a constant. `tilt` is of the transition's covariance by `potential`.
[[nodiscard]] Potential pull_back(const Potential& potential, const Transition& transition,
                                  const Tilt& tilt);

}  // namespace hsde
