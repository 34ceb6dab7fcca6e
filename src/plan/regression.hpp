#pragma once

#include <functional>
#include <vector>

#include "linalg/dense.hpp"

// Regression on the units of a layer that stays as it was drawn. Solutions are [features, targets].

namespace hsde {

[[nodiscard]] Matrix with_ones(const Matrix& columns);
/// The tanh units of a first layer at `points`, and a column of ones.
[[nodiscard]] Matrix units_at(const AffineMap& layer, const Matrix& points);

/// Under a `ridge`, with a weight for each row.
[[nodiscard]] Matrix regress(const Matrix& features, const Matrix& targets, const Vector& weights,
                             double ridge);

/// `count` solutions, each from a random half of the rows. They scatter about the solution from all
/// rows as that does about the truth. Neighbours are alike, so they are taken `block` at a time.
[[nodiscard]] std::vector<Matrix> regress_on_halves(const Matrix& features, const Matrix& targets,
                                                    const Vector& weights, double ridge,
                                                    Index block, Index count,
                                                    const std::function<double()>& uniform);

/// A linear term and one layer, of the states and the inputs.
struct RegressedDrift {
  [[nodiscard]] Matrix features(const Matrix& variables) const;

  AffineMap layer;
  Matrix solution;
};

}  // namespace hsde
