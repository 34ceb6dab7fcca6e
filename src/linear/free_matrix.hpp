#pragma once

#include <optional>

#include "linalg/dense.hpp"

namespace hsde {

/// How free coordinates make a matrix. A scale is held as its logarithm.
enum class MatrixForm {
  plain,     // its entries
  skew,      // the entries below the diagonal of a skew-symmetric matrix
  scales,    // a column of scales
  triangle,  // a unit lower triangle, with a scale for each column
  columns,   // columns that the prior holds at unit length, with a scale for each
};

/// One matrix of a model, and its run of the parameter vector: first its scales, then the rest.
struct FreeMatrix {
  MatrixForm form = MatrixForm::plain;
  Index rows = 0, cols = 1;
  /// The prior of a scale s costs pull (r^2 / 2 - log r - 1 / 2), with r = s / typical. So a scale
  /// that the data cannot tell from zero stays near the largest value that they allow.
  double typical = 1, pull = 0;
  double least = 0;   // of a scale
  double spread = 1;  // the prior's standard deviation of the other coordinates
  /// An entry of a triangle, over the scale of its row, or of a skew matrix couples two channels.
  /// It costs a further sparsity log(1 + information entry^2), which draws in only small ones.
  double sparsity = 0, information = 0;
  /// Of a skew matrix whose states have noise: where the scales s of that noise begin among the
  /// parameters. The information of an entry is then multiplied by 1 / s_i^2 + 1 / s_j^2.
  std::optional<Index> noise_begin{};
  /// Guesses at the posterior variance of a scale's logarithm, and of the other coordinates.
  double scale_variance = 1, entry_variance = 1;
  Index begin = 0;

  [[nodiscard]] Index scale_count() const;
  [[nodiscard]] Index size() const;

  [[nodiscard]] Matrix unpack(const Vector& parameters) const;
  /// The inverse of `unpack`, with scales raised to `least`.
  void pack(const Matrix& value, Vector& parameters) const;
  /// The adjoint of `unpack`. Overwrites its run of `gradient`.
  void pull_back(const Vector& parameters, const Matrix& adjoint, Vector& gradient) const;
  /// -log of the prior, which is 0 at its mode. Accumulates into `gradient`.
  double add_prior(const Vector& parameters, Vector& gradient) const;
  /// Fills its run of the minimiser's lower bounds and of its guess at the inverse Hessian.
  void describe(const Vector& parameters, Vector& lower, Vector& variances) const;

 private:
  /// Calls `visit(row, column, coordinate)` for each coordinate that is not a scale.
  template <class Visit>
  void for_entries(Visit visit) const;
  /// The cost of the entry at (i, j) as a coupling. Accumulates into `gradient`.
  double add_sparsity(Index i, Index j, Index at, const Vector& parameters, Vector& gradient) const;
};

}  // namespace hsde
