#pragma once

#include "data/dataset.hpp"
#include "model/drift/polynomial.hpp"
#include "model/model.hpp"

namespace hsde {

/// log p(y) near the fitted coefficients: score . d - d^T matrix d / 2, for a change d of the table
/// W in internal units, row after row.
struct Information {
  Matrix matrix;
  Vector score;
};

/// From one pass of the Gaussian filter over the fitted rows, which integrates the states out
/// (docs/method.md, "Equations"). Ranks share the trials. Collective.
[[nodiscard]] Information measure_information(const Model& model, const Polynomial& polynomial,
                                              const Dataset& data);

}  // namespace hsde
