#pragma once

#include <string>
#include <vector>

#include "data/dataset.hpp"
#include "linalg/dense.hpp"
#include "model/units.hpp"

namespace hsde {

/// A simple forecast to compare with: y' - mean = A (y - mean) + Gaussian noise for each typical
/// gap, in standardised channels. A is 0 for the mean, I for persistence, or fitted.
class Baseline {
 public:
  /// For A = `memory` times I, which is 0 or 1.
  Baseline(std::string name, Vector mean, double memory, Vector variance);
  Baseline(std::string name, Vector mean, Matrix matrix, Matrix noise);

  [[nodiscard]] const std::string& name() const { return name_; }

  /// The gap between rows, in internal time, whose unit may span several rows.
  void set_gap(double gap) { gap_ = gap; }

  /// Starts from each channel's last value, or from its mean where that is NaN.
  void start(const Vector& last);
  /// Moves on to `lead` after the start, in internal time, rounded to one or more whole gaps.
  void advance_to(double lead);

  [[nodiscard]] double mean(Index channel) const { return mean_(channel) + offset_(channel); }
  [[nodiscard]] double sd(Index channel) const;

 private:
  std::string name_;
  Vector mean_, offset_;
  double memory_ = 0, gap_ = 1;
  Matrix matrix_, noise_;          // empty unless A is fitted
  Matrix covariance_;              // after the last step that `variances_` has
  std::vector<Vector> variances_;  // after 1, 2, ... steps
  Index steps_ = 0;
};

/// The baselines of the fitted rows of `data`. Collective.
[[nodiscard]] std::vector<Baseline> fit_baselines(const Dataset& data, const Units& units);

}  // namespace hsde
