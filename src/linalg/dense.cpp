#include "linalg/dense.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <algorithm>
#include <optional>

#include "base/fail.hpp"
#include "linalg/factor.hpp"

namespace hsde {
namespace {

/// Cholesky's factor of a + jitter I. Its twin for SIMD lanes is `eliminate` (linalg/factor.hpp).
std::optional<Matrix> factorize(Matrix a, double jitter) {
  a.diagonal().array() += jitter;
  if (Eigen::LLT<Eigen::Ref<Matrix>>(a).info() != Eigen::Success) return {};
  a.triangularView<Eigen::StrictlyUpper>().setZero();
  return a;
}

}  // namespace

Matrix given_matrix(const NumberRows& value, Index rows, Index cols, std::string_view key) {
  const auto fits = [&](const Numbers& row) { return std::ssize(row) == cols; };
  if (std::ssize(value) != rows || !std::all_of(value.begin(), value.end(), fits)) {
    refuse("{} must be {} rows of {} numbers. Correct it, or model.latent_dim.", key, rows, cols);
  }
  Matrix matrix(rows, cols);
  for (Index i = 0; i < rows; ++i) matrix.row(i) = as_vector(value[i]);
  return matrix;
}

Vector given_vector(const Numbers& value, Index size, std::string_view key, bool repeat) {
  if (repeat && value.size() == 1) return Vector::Constant(size, value[0]);
  if (std::ssize(value) != size) {
    refuse("{} has {} numbers. Give {}{}.", key, value.size(), repeat ? "one, or " : "", size);
  }
  return as_vector(value);
}

Matrix product(const Matrix& a, const Matrix& b) {
  return a * b;
}

AffineMap AffineMap::after(const AffineMap& inner) const {
  return {product(matrix, inner.matrix), matrix.lazyProduct(inner.offset) + offset};
}

std::optional<Matrix> cholesky(const Matrix& a) {
  std::optional<Matrix> lower = factorize(a, 0);
  if (!lower || !a.isApprox(a.transpose(), 1e-9)) return {};
  // Rounding leaves a singular matrix with a tiny pivot, of either sign.
  if ((lower->diagonal().array().square() < 1e-12 * a.diagonal().array()).any()) return {};
  return lower;
}

Matrix covariance_root(const Matrix& covariance) {
  for (const double jitter : {0.0, 1e-14, 1e-11, 1e-8}) {
    if (auto lower = factorize(covariance, jitter * covariance.trace())) return std::move(*lower);
  }
  return Matrix::Constant(covariance.rows(), covariance.cols(), NAN);
}

Matrix lower_inverse(const Matrix& lower) {
  return lower.triangularView<Eigen::Lower>().solve(Matrix::Identity(lower.rows(), lower.rows()));
}

Matrix pseudo_inverse(const Matrix& a) {
  // Unit columns, so that the states' units do not decide what counts as singular.
  const Vector lengths = a.colwise().norm();
  const Vector scale = (lengths.array() > 0).select(lengths.cwiseInverse(), 1);
  const Matrix unit = a * scale.asDiagonal();
  const auto [variances, axes] = principal_axes(unit.transpose() * unit);
  const Vector inverse = (variances.array() > 1e-10).select(variances.cwiseInverse(), 0);
  const Matrix weighted = scale.asDiagonal() * axes * inverse.asDiagonal();
  return weighted * Matrix(unit * axes).transpose();
}

namespace {

PrincipalAxes all_axes(const Matrix& covariance) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(covariance);
  return {solver.eigenvalues().reverse(), solver.eigenvectors().rowwise().reverse()};
}

/// For a large covariance of low rank r, as that of few rows is, in n^2 r steps and not n^3: a
/// Cholesky factor with pivots spans its range. None for any other matrix.
std::optional<PrincipalAxes> low_rank_axes(const Matrix& covariance) {
  const Index size = covariance.rows();
  if (size <= 256) return {};
  Eigen::MatrixXd factor(size, size / 4);
  Vector left = covariance.diagonal();
  const double rounding = 1e-12 * left.maxCoeff();
  Index rank = 0;
  for (Index pivot = 0; left.maxCoeff(&pivot) > rounding; ++rank) {
    if (rank == factor.cols()) return {};
    factor.col(rank) = covariance.row(pivot).transpose() -
                       factor.leftCols(rank) * factor.row(pivot).head(rank).transpose();
    factor.col(rank) /= std::sqrt(left(pivot));
    left -= factor.col(rank).cwiseAbs2();
  }
  const Matrix range = factor.leftCols(rank);
  if (rank == 0 ||
      !((covariance - range * range.transpose()).cwiseAbs().maxCoeff() <= 4 * rounding))
    return {};
  PrincipalAxes result{Vector::Zero(size), range.householderQr().householderQ()};
  const Matrix within = result.axes.leftCols(rank).transpose() * range;
  const PrincipalAxes small = all_axes(within * within.transpose());
  result.variances.head(rank) = small.variances;
  result.axes.leftCols(rank) *= small.axes;
  return result;
}

}  // namespace

PrincipalAxes principal_axes(const Matrix& covariance) {
  std::optional<PrincipalAxes> few = low_rank_axes(covariance);
  PrincipalAxes result = few ? std::move(*few) : all_axes(covariance);
  for (auto axis : result.axes.colwise()) {
    // Entries often tie for the largest; a tie at this odd fraction of it is unlikely.
    const double large = 0.613 * axis.cwiseAbs().maxCoeff();
    const auto first = std::find_if(axis.begin(), axis.end(),
                                    [&](double entry) { return std::abs(entry) >= large; });
    if (*first < 0) axis = -axis;
  }
  return result;
}

Vector to_packed_factor(const Matrix& lower) {
  Vector packed(triangle_size(lower.rows()));
  for (Index i = 0; i < lower.rows(); ++i) {
    packed.segment(triangle_size(i), i) = lower.row(i).head(i) / lower(i, i);
    packed(packed_diagonal(i)) = std::log(lower(i, i));
  }
  return packed;
}

Matrix from_packed_factor(View<const double> packed, Index dim) {
  Matrix lower = Matrix::Zero(dim, dim);
  for (Index i = 0; i < dim; ++i) {
    lower(i, i) = std::exp(packed(packed_diagonal(i)));
    for (Index j = 0; j < i; ++j) lower(i, j) = lower(i, i) * packed(triangle_size(i) + j);
  }
  return lower;
}

}  // namespace hsde
