#pragma once

#include <cmath>

namespace hsde {

/// Student's t; with infinitely many degrees of freedom, a Gaussian. It is taken as a mixture of
/// Gaussians, which stays one when a Gaussian signal is added (docs/method.md, "Likelihoods").
struct NoiseLaw {
  /// -log of a cell's density, or of its probability if it is censored; and the derivatives.
  struct Fit {
    double loss = 0;
    double slope = 0, curvature = 0;  // in the signal's mean
    double log_scale_bar = 0, log_dof_bar = 0;
  };

  /// For a signal of the given `variance`, whose mean is `error` above the cell's value or limit.
  /// `side` is that of a Limit, or 0.
  [[nodiscard]] Fit fit(double error, double variance, int side) const;

  /// The noise that lies as far out as the standard normal `z`.
  [[nodiscard]] double quantile(double z) const;

  [[nodiscard]] bool is_gaussian() const { return std::isinf(dof); }

  double scale = 1;
  double dof = HUGE_VAL;
};

}  // namespace hsde
