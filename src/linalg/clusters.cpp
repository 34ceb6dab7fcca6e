#include "linalg/clusters.hpp"

#include <cmath>

namespace hsde {

Matrix cluster_centers(const Matrix& points, Index count) {
  constexpr int rounds = 4;
  Matrix centers(count, points.cols());
  Vector distances = Vector::Constant(points.rows(), HUGE_VAL);
  for (Index n = 0, farthest = 0; n < count; ++n) {
    centers.row(n) = points.row(farthest);
    distances = distances.cwiseMin((points.rowwise() - centers.row(n)).rowwise().squaredNorm());
    distances.maxCoeff(&farthest);
  }
  for (int round = 0; round < rounds; ++round) {
    Matrix sums = centers;  // a centre counts as a member, so that none is empty
    Vector members = Vector::Ones(count);
    for (const auto point : points.rowwise()) {
      Index nearest = 0;
      (centers.rowwise() - point).rowwise().squaredNorm().minCoeff(&nearest);
      sums.row(nearest) += point;
      members(nearest) += 1;
    }
    centers = members.cwiseInverse().asDiagonal() * sums;
  }
  return centers;
}

}  // namespace hsde
