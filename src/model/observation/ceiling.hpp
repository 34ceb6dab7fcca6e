#pragma once

#include "model/part.hpp"
#include "model/starting_point.hpp"

namespace hsde {

/// The logistic link of counts. Each channel has a ceiling R, and the rate
///
///     r = 1 / (exp(-a) + 1 / R),
///
/// which is exp(a) while that is small. Rates are in counts for the typical exposure.
struct Ceiling {
  Ceiling(Index channels, bool learned, Parameters& parameters);

  void start(Parameters& parameters, const StartingPoint& start) const;

  /// r / exp(a), which is also the slope of log r in a.
  [[nodiscard]] Vector headroom(const Parameters& parameters, const Vector& a) const;

  /// Minus the log prior. It also takes from the half count that each channel is given at
  /// a = `offset` what the ceiling takes from its rate. Adds the gradient.
  double penalty(const Parameters& parameters, Slot offset, std::span<double> gradient) const;

  Slot log_rate;
  Slot prior;  // [2, D]: the mean and the standard deviation of R
};

}  // namespace hsde
