#include "plan/regression.hpp"

#include <algorithm>
#include <array>

namespace hsde {
namespace {

/// The sums over some rows of the features' products with themselves, and with the targets.
struct NormalEquations {
  Matrix gram, moments;

  [[nodiscard]] static NormalEquations of(const Matrix& features, const Matrix& targets,
                                          const Vector& weights) {
    const Matrix weighted = features.transpose() * weights.asDiagonal();
    return {product(weighted, features), product(weighted, targets)};
  }
  [[nodiscard]] Matrix solve(double ridge) const {
    const Matrix inverse =
        lower_inverse(covariance_root(gram + ridge * Matrix::Identity(gram.rows(), gram.cols())));
    return product(inverse.transpose(), product(inverse, moments));
  }
};

}  // namespace

Matrix with_ones(const Matrix& columns) {
  Matrix all(columns.rows(), columns.cols() + 1);
  all << columns, Vector::Ones(columns.rows());
  return all;
}

Matrix units_at(const AffineMap& layer, const Matrix& points) {
  const Matrix sums =
      product(points, layer.matrix.transpose()).rowwise() + layer.offset.transpose();
  return with_ones(1 - 2 / ((2 * sums).array().exp() + 1));  // tanh, which Eigen does not vectorise
}

Matrix regress(const Matrix& features, const Matrix& targets, const Vector& weights, double ridge) {
  return NormalEquations::of(features, targets, weights).solve(ridge);
}

std::vector<Matrix> regress_on_halves(const Matrix& features, const Matrix& targets,
                                      const Vector& weights, double ridge, Index block, Index count,
                                      const std::function<double()>& uniform) {
  constexpr Index groups = 16;
  block = std::clamp<Index>(features.rows() / groups, 1, block);
  std::array<std::vector<Index>, groups> rows;
  for (Index row = 0; row < features.rows(); ++row) rows.at(row / block % groups).push_back(row);
  std::vector<NormalEquations> parts;
  parts.reserve(groups);
  for (const std::vector<Index>& own : rows) {
    parts.push_back(NormalEquations::of(features(own, Eigen::indexing::all),
                                        targets(own, Eigen::indexing::all), weights(own)));
  }
  std::vector<Matrix> solutions;
  while (std::ssize(solutions) < count) {
    NormalEquations sum{0 * parts[0].gram, 0 * parts[0].moments};
    for (Index n = 0; n < groups / 2; ++n) {
      std::swap(parts[n],
                parts[n + static_cast<Index>(uniform() * static_cast<double>(groups - n))]);
      sum.gram += parts[n].gram;
      sum.moments += parts[n].moments;
    }
    solutions.push_back(sum.solve(ridge));
  }
  return solutions;
}

Matrix RegressedDrift::features(const Matrix& variables) const {
  Matrix all(variables.rows(), variables.cols() + layer.offset.size() + 1);
  all << variables, units_at(layer, variables);
  return all;
}

}  // namespace hsde
