#pragma once

#include <memory>
#include <span>

#include "filter/trial_rows.hpp"
#include "linear/system.hpp"

namespace hsde {

/// The exact -log p(y) of the fitted rows of some trials, for standardised channels, by the Kalman
/// filter. Times may be irregular, cells missing and inputs known. Nothing here communicates.
class KalmanLikelihood {
 public:
  /// `trials` must outlive it. `inputs` is U.
  KalmanLikelihood(std::span<const TrialRows> trials, Index inputs);
  KalmanLikelihood(KalmanLikelihood&&) noexcept;
  ~KalmanLikelihood();

  /// Overwrites `gradient`, unless that is null. Infinite if the filter breaks down.
  double evaluate(const LinearSystem& system, LinearSystem* gradient);

  /// For each trial [fitted rows, D]: each value less its prediction from the rows before, over
  /// that prediction's standard deviation. NaN where missing.
  [[nodiscard]] std::vector<Matrix> innovations(const LinearSystem& system);

 private:
  struct Work;
  std::unique_ptr<Work> work_;
};

}  // namespace hsde
