#pragma once

#include "linalg/quadrature.hpp"
#include "linalg/working_parameters.hpp"
#include "model/part.hpp"
#include "model/starting_point.hpp"

namespace hsde {

/// The logistic link of counts. Each channel has a ceiling R, and the rate
///
///     r = 1 / (exp(-a) + 1 / R),
///
/// which is exp(a) while that is small. Rates are in counts for the typical exposure.
struct Ceiling {
  Ceiling(const ModelSpec& model, Index channels, Parameters& parameters);

  void start(Parameters& parameters, const StartingPoint& start) const;

  /// r / exp(a), which is also the slope of log r in a.
  [[nodiscard]] Vector headroom(const Parameters& parameters, const Vector& a) const;

  /// Minus the log prior. It also takes from the half count that each channel is given at
  /// a = `offset` what the ceiling takes from its rate. Adds the gradient.
  double penalty(const Parameters& parameters, Slot offset, std::span<double> gradient) const;

  Slot log_rate;
  Slot prior;  // [2, D]: the mean and the standard deviation of R
};

/// E[e r - y log r] for a count y with exposure e, over a Gaussian a.
template <class T>
struct CountLoss {
  Pack<T> value;
  Pack<T> mean_bar, curvature;  // its derivatives in E a, and in Var a / 2
};

/// Expectations are by Gauss-Hermite quadrature, and gradients are exactly those of the rule.
template <class T>
class CeilingKernel {
 public:
  CeilingKernel(const Ceiling& ceiling, WorkingParameters<T>& parameters);

  [[nodiscard]] Pack<T> rate(Index channel, Pack<T> a) const;
  /// Replaces the moments of a by those of the rate.
  void to_rate_moments(Index channel, Pack<T>& mean, Pack<T>& variance) const;

  /// With `differentiate`, it adds to the ceiling's gradient.
  CountLoss<T> expected_loss(Index channel, Pack<T> mean, Pack<T> variance, Pack<T> count,
                             Pack<T> exposure, bool differentiate);

 private:
  Shared<T> log_rate_;
  Lanes<T> log_rate_bar_;
  Quadrature rule_, point_{{0}, {1}};
};

}  // namespace hsde
