#include "inference/likelihood/laplace.hpp"

#include <cmath>

namespace hsde {
namespace {

/// For each of `moves`, the losses ahead of `point` and behind it, less that at `point`.
Matrix rises(FilterLoss& loss, const Vector& point, const Matrix& moves) {
  const Index count = moves.rows();
  Matrix points = point.transpose().replicate(2 * count + 1, 1);
  points.topRows(count) += moves;
  points.middleRows(count, count) -= moves;
  const Vector losses = loss.losses(points);
  Matrix both(count, 2);
  both << losses.head(count), losses.segment(count, count);
  return both.array() - losses(2 * count);
}

}  // namespace

Matrix principal_moves(const Matrix& precision) {
  const Vector diagonal = precision.diagonal().cwiseAbs();
  const Vector scale = (diagonal.array() > 0).select(diagonal.cwiseSqrt().cwiseInverse(), 0);
  const auto [values, axes] = principal_axes(scale.asDiagonal() * precision * scale.asDiagonal());
  Matrix moves = axes.transpose() * scale.asDiagonal();
  // Noise can turn a small curvature negative. None is less than the prior's.
  for (Index n = 0; n < moves.rows(); ++n) {
    const double least = FilterLoss::prior_precision * moves.row(n).squaredNorm();
    moves.row(n) /= std::sqrt(std::max({std::abs(values(n)), least, 1e-14}));
  }
  return moves;
}

Matrix posterior_moves(Matrix precision, const Vector& point, const Vector& floors) {
  const Vector sd = principal_moves(precision).colwise().norm();
  for (Index i = 0; i < point.size(); ++i) {
    if (!std::isfinite(floors(i)) || (sd(i) < 1 && point(i) > floors(i))) continue;
    precision.row(i).setZero();
    precision.col(i).setZero();
  }
  return principal_moves(precision);
}

void add_hessian_row(FilterLoss& loss, const Vector& point, const Vector& steps, Index i,
                     Matrix& hessian) {
  Matrix moves = Matrix::Zero(i + 1, point.size());
  moves.col(i).setConstant(steps(i));
  moves.diagonal() = steps.head(i + 1);
  const Vector bends = rises(loss, point, moves).rowwise().sum();
  for (Index j = 0; j <= i; ++j) {
    const double others = j == i ? 0 : bends(i) + hessian(j, j) * steps(j) * steps(j);
    const double entry = (bends(j) - others) / (steps(i) * steps(j) * (j == i ? 1 : 2));
    hessian(i, j) = hessian(j, i) = std::isfinite(entry) ? entry : 0;
  }
}

Matrix within_valley(FilterLoss& loss, const Vector& point, Matrix moves, const Vector& promised) {
  constexpr int most_cuts = 12;
  for (int cut = 0; cut < most_cuts; ++cut) {
    const Vector excess = rises(loss, point, moves).rowwise().mean().cwiseQuotient(promised);
    if (excess.maxCoeff() <= 2) break;
    for (Index n = 0; n < moves.rows(); ++n) {
      if (excess(n) > 2) moves.row(n) *= std::max(std::pow(excess(n), -0.25), 0.2);
    }
  }
  return moves;
}

}  // namespace hsde
