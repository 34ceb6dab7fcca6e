#pragma once

#include <deque>

#include "filter/gaussian_filter.hpp"

namespace hsde {

/// The states from which a forecast starts: one for each draw of the parameters if they have their
/// own, else one for all.
class OriginFilter {
 public:
  /// `draws` are the model's, or empty.
  OriginFilter(const Model& model, const Matrix& draws);

  [[nodiscard]] Index count() const { return std::max<Index>(std::ssize(walks_) - 1, 1); }

  /// Given the first `rows` of `trial`.
  [[nodiscard]] std::vector<Gaussian> after(const TrialRows& trial, Index rows);
  /// The same, under the fitted values.
  [[nodiscard]] const Gaussian& fitted_after(const TrialRows& trial, Index rows) {
    return walks_[0].after(trial, rows);
  }

 private:
  std::deque<ModelKernels<double>> kernels_;
  std::deque<TrialWalk> walks_;  // under the fitted values, and then under each draw
};

}  // namespace hsde
