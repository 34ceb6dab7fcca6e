#pragma once

#include "helmholtz/eigenframe.hpp"
#include "linalg/symmetry.hpp"

// The Helmholtz projections, one degree at a time, in the whitened eigenframe.

namespace hsde {

/// Degree 1 (docs/method.md, "Degree 1"): the symmetric P with
///
///     P S + S P = S' - I - J S - S J^T,   so that   f_q + h = m' + (J + P) u.
template <class T>
class LinearProjection {
 public:
  explicit LinearProjection(Index dim);

  /// Writes `excess`, and clears `excess_bar`.
  void solve(ConstLanes<T> jacobian, const Eigenframe<T>& frame);

  /// weight * E|P u|^2 / 2 = weight * tr(P S P) / 2.
  [[nodiscard]] Pack<T> energy(Pack<T> weight, const Eigenframe<T>& frame) const;

  /// From `excess_bar` and the energy: adds to `jacobian_bar` and to the frame's gradients.
  void pull_back(Pack<T> weight, ConstLanes<T> jacobian, Lanes<T> jacobian_bar,
                 Eigenframe<T>& frame);

  Batch<T> excess, excess_bar;  // P
};

/// Degree d = 2 or 3 (docs/method.md, "Degrees 2 and 3"): the divergence-free part C = T - Psi of
/// the coefficient T, which adds C . He_d(u) / d! to the drift.
template <class T>
class TensorProjection {
 public:
  TensorProjection(Index dim, int degree, Index states);

  [[nodiscard]] int degree() const { return degree_; }

  void solve(ConstLanes<T> coefficient, const Eigenframe<T>& frame);

  /// Adds the field to `out`, at each column of `deviation`.
  void add_field(Lanes<T> out, ConstLanes<T> deviation, const Eigenframe<T>& frame);
  /// The adjoint of the last `add_field`. Adds to `deviation_bar` and to the frame's gradients.
  void add_field_adjoint(ConstLanes<T> out_bar, ConstLanes<T> deviation, Lanes<T> deviation_bar,
                         Eigenframe<T>& frame);

  /// The adjoint of `solve`. Adds to `coefficient_bar` and to the frame's gradients.
  void pull_back(Lanes<T> coefficient_bar, Eigenframe<T>& frame);

 private:
  void solve_symmetric(Lanes<T> tensor, const Eigenframe<T>& frame);

  int degree_;
  T inverse_factorial_;
  Symmetry symmetry_;               // of all d + 1 indices
  Batch<T> field_, field_bar_;      // C / d!
  Batch<T> hermite_, hermite_bar_;  // [K^d, states]
  Batch<T> tensor_work_, orbit_work_, matrix_work_;
};

}  // namespace hsde
