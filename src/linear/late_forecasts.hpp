#pragma once

#include <span>
#include <vector>

#include "linear/schedule.hpp"
#include "linear/system.hpp"

namespace hsde {

/// Forecasts, several rows ahead, of the last quarter of each trial's fitted rows. The likelihood
/// judges only one row ahead, and early rows like late ones; a user forecasts far, and from the
/// end.
class LateForecasts {
 public:
  /// `trials` must outlive it.
  LateForecasts(std::span<const TrialRows> trials, Index inputs);

  /// All are NaN if there is nothing to forecast, or the filter breaks down.
  struct Scores {
    double pinball = NAN;  // the mean loss of the 5%, 50% and 95% quantiles
    double excess = NAN;   // the mean absolute error, in units of what the forecasts expect of it
    double excess_error = NAN;  // the standard error of its logarithm
  };
  [[nodiscard]] Scores score(const LinearSystem& system) const;

 private:
  /// A stretch of rows, and the row that it leads to.
  struct Leg {
    const TrialRows* trial = nullptr;
    Range rows;
    bool blind = false;  // its values are withheld
  };
  [[nodiscard]] static std::vector<Leg> legs_of(std::span<const TrialRows> trials);
  [[nodiscard]] static Schedule schedule_of(const std::vector<Leg>& legs, Index inputs);

  std::vector<Leg> legs_;  // each that sees its values is followed by the blind ones from its end
  Schedule schedule_;      // a cohort for each leg
};

}  // namespace hsde
