#pragma once

#include "linalg/eigensolver.hpp"
#include "linalg/marginal.hpp"
#include "model/diffusion/diffusion.hpp"

namespace hsde {

/// The frame x - m = F u in which S is diagonal, and with it every Lyapunov equation
/// (docs/method.md, "The eigenframe"). Adjoints hold the frame still and let S leave its diagonal:
/// no eigenvector is differentiated, so repeated eigenvalues are nothing special.
template <class T>
class Eigenframe {
 public:
  /// `pattern` is that of S. It is also that of F and of every matrix here, so B must be diagonal
  /// unless S is full.
  explicit Eigenframe(Blocks pattern);

  /// F = B U, where U diagonalises B^-1 S B^-T and B is the basis of `coordinates`. Takes the rates
  /// of q into the frame, and clears the gradients below.
  void enter(const Marginal<T>& q, const Coordinates<T>& coordinates);

  /// The adjoint of `enter`: writes `q_bar` from the gradients below.
  void leave(Marginal<T>& q_bar);

  /// out = F^-1 a F^-T, for a symmetric `a`.
  void congruence(Lanes<T> out, ConstLanes<T> a);
  /// The adjoint: out = F^-T sym(a_bar) F^-1. It symmetrises `a_bar`.
  void congruence_adjoint(Lanes<T> out, Lanes<T> a_bar);

  /// Solves Y S + S Y = sym(c) in place.
  void solve(Lanes<T> c, Blocks pattern_of_c) const { divide(pattern_of_c, c, variances()); }
  /// The same with the root of S, within its blocks.
  void solve_root(Lanes<T> c) const { divide(blocks, c, roots); }

  [[nodiscard]] ConstLanes<T> variances() const { return eigensolver_.values(); }
  [[nodiscard]] ConstLanes<T> rotation() const { return eigensolver_.vectors(); }  // U^T

  Blocks blocks;
  Batch<T> roots, precisions;           // [K] of the variances
  Batch<T> basis, inverse;              // F, F^-1
  Batch<T> mean_rate, covariance_rate;  // in the frame

  // Gradients. That of the mean is in the original coordinates, the others are in the frame and
  // need not be symmetric.
  Batch<T> mean_bar, mean_rate_bar, covariance_bar, covariance_rate_bar, root_bar;

 private:
  static void divide(Blocks pattern, Lanes<T> c, ConstLanes<T> diagonal);

  Eigensolver<T> eigensolver_;
  Batch<T> work_;
};

}  // namespace hsde
