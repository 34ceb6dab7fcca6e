#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "linalg/dense.hpp"

namespace hsde {

/// dx = (A x + B u + b) dt + G dW,  y = C x + d + N(0, R),  x(t0) ~ N(m0, V0), in internal units.
/// A gradient has the same shape; that of a symmetric matrix is symmetric.
struct LinearSystem {
  [[nodiscard]] static LinearSystem zero(Index states, Index channels, Index inputs) {
    return {Matrix::Zero(states, states),
            Matrix::Zero(states, inputs),
            Vector::Zero(states),
            Matrix::Zero(states, states),
            Matrix::Zero(channels, states),
            Vector::Zero(channels),
            Matrix::Zero(channels, channels),
            Vector::Zero(states),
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
  /// The sizes of diagonal blocks outside which A and G G^T vanish, and their gradients are not
  /// wanted and left zero; empty for one block. With small blocks a row costs K^2, not K^3.
  std::vector<Index> blocks{};
};

/// Calls `visit` with the entries of each matrix and vector in turn.
template <class System, class Visit>
void for_each_array(System& system, Visit visit) {
  const auto each = [&](auto&... arrays) { (visit(std::span(arrays.data(), arrays.size())), ...); };
  each(system.drift, system.input_matrix, system.offset, system.diffusion, system.readout,
       system.readout_offset, system.noise, system.initial_mean, system.initial_covariance);
}

[[nodiscard]] inline bool is_finite(const LinearSystem& system) {
  bool finite = true;
  for_each_array(system, [&](std::span<const double> entries) {
    for (const double entry : entries) finite &= std::isfinite(entry);
  });
  return finite;
}

}  // namespace hsde
