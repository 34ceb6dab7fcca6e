#pragma once

#include "data/dataset.hpp"
#include "inference/driver.hpp"
#include "model/model.hpp"

namespace hsde {

/// The phi of a drift W phi(x, u), in internal units.
struct Features {
  Index count = 0;
  std::function<Vector(const Vector& variables)> at;  // of the states, then the inputs
};

/// log p(y) near the fitted W: score . d - d^T matrix d / 2, for a change d of W, row after
/// row.
struct Information {
  Matrix matrix;
  Vector score;
};

/// Sums it in one pass of the Gaussian filter over the fitted rows, which integrates the states out
/// (docs/method.md, "Equations"). Ranks share the trials. A pass costs about as much as a few steps
/// of training, so one that is stopped keeps nothing. The arguments must outlive the stage.
[[nodiscard]] std::unique_ptr<Stage> make_information_pass(const Model& model, Features features,
                                                           const Dataset& data, Information& sums);

}  // namespace hsde
