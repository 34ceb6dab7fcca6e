#pragma once

#include <Eigen/Core>
#include <optional>
#include <span>
#include <string_view>

#include "base/view.hpp"
#include "hsde/options.hpp"

// Ordinary matrices, for starting values, changes of units and the filters. Products and
// decompositions are gathered here so that they are compiled once.

namespace hsde {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Vector = Eigen::VectorXd;

/// Memory that Eigen does not own. The stride keeps it from SIMD: it would split each loop where
/// the address is aligned, and so round differently from one run to the next.
template <class Dense>
using Borrowed = Eigen::Map<Dense, Eigen::Unaligned, Eigen::InnerStride<>>;

[[nodiscard]] inline Borrowed<Matrix> as_matrix(View<double> dense) {
  return {dense.data, dense.rows, dense.cols, Eigen::InnerStride<>(1)};
}
[[nodiscard]] inline Borrowed<const Matrix> as_matrix(View<const double> dense) {
  return {dense.data, dense.rows, dense.cols, Eigen::InnerStride<>(1)};
}
[[nodiscard]] inline View<const double> view_of(const Matrix& matrix) {
  return View<const double>::dense(matrix.data(), matrix.rows(), matrix.cols());
}
[[nodiscard]] inline Borrowed<const Vector> as_vector(const Numbers& numbers) {
  return {numbers.data(), std::ssize(numbers), Eigen::InnerStride<>(1)};
}
[[nodiscard]] inline Numbers to_numbers(const Vector& vector) {
  return {vector.begin(), vector.end()};
}

/// All of a Matrix or a Vector, row after row.
template <class Dense>
[[nodiscard]] std::span<double> entries_of(Dense& dense) {
  return {dense.data(), static_cast<std::size_t>(dense.size())};
}

/// x -> matrix x + offset.
struct AffineMap {
  Matrix matrix;
  Vector offset;

  /// This map after `inner`.
  [[nodiscard]] AffineMap after(const AffineMap& inner) const;
};

/// The value of the deck's `key`; refuses any other shape.
[[nodiscard]] Matrix given_matrix(const NumberRows& value, Index rows, Index cols,
                                  std::string_view key);
/// Likewise. If `repeat`, one number stands for all.
[[nodiscard]] Vector given_vector(const Numbers& value, Index size, std::string_view key,
                                  bool repeat = false);

[[nodiscard]] Matrix product(const Matrix& a, const Matrix& b);

/// The lower Cholesky factor; none unless `a` is symmetric positive definite.
[[nodiscard]] std::optional<Matrix> cholesky(const Matrix& a);
/// The same, also of a covariance that rounding has made singular. NaN if it is not finite.
[[nodiscard]] Matrix covariance_root(const Matrix& covariance);
[[nodiscard]] Matrix lower_inverse(const Matrix& lower);
[[nodiscard]] Matrix pseudo_inverse(const Matrix& a);

struct PrincipalAxes {
  Vector variances;  // falling
  Matrix axes;       // in columns, with signs that rounding does not change
};
[[nodiscard]] PrincipalAxes principal_axes(const Matrix& covariance);

/// A lower triangular matrix to its parameters (linalg/factor.hpp), and back.
[[nodiscard]] Vector to_packed_factor(const Matrix& lower);
[[nodiscard]] Matrix from_packed_factor(View<const double> packed, Index dim);

}  // namespace hsde
