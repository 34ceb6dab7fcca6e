#pragma once

#include "linalg/dense.hpp"

namespace hsde {

/// dx = (A x + B u + b) dt + G dW,  y = C x + d + N(0, R),  x(t0) ~ N(m0, V0), in internal units.
/// A gradient has the same shape; that of a symmetric matrix is symmetric.
struct LinearSystem {
  [[nodiscard]] static LinearSystem zero(Index states, Index channels, Index inputs) {
    return {Matrix::Zero(states, states),     Matrix::Zero(states, inputs),
            Vector::Zero(states),             Matrix::Zero(states, states),
            Matrix::Zero(channels, states),   Vector::Zero(channels),
            Matrix::Zero(channels, channels), Vector::Zero(states),
            Matrix::Zero(states, states)};
  }

  Matrix drift, input_matrix;  // A [K, K], B [K, U]
  Vector offset;               // b
  Matrix diffusion;            // G G^T, which may be singular
  Matrix readout;              // C [D, K]
  Vector readout_offset;       // d
  Matrix noise;                // R [D, D]
  Vector initial_mean;
  Matrix initial_covariance;
};

}  // namespace hsde
