#pragma once

#include <span>
#include <vector>

#include "filter/trial_rows.hpp"
#include "linear/structure.hpp"

namespace hsde {

/// What a sinusoid at each frequency would add to the likelihood of some series, at the times of
/// the fitted rows of some trials. Each trial has its own phase.
class Periodogram {
 public:
  /// `series` has a [fitted rows, channels] for each trial, with NaN where missing. If they are
  /// `white`, and of unit variance, power is judged against 1; else against its running median.
  Periodogram(std::span<const TrialRows> trials, const std::vector<Matrix>& series, bool white);

  /// The cycles with the most to gain, best first, away from the harmonics of those `taken`.
  [[nodiscard]] std::vector<Cycle> peaks(const std::vector<Cycle>& taken, Index count) const;
  /// The number of harmonics, above those of `cycle`, that gains most.
  [[nodiscard]] Index more_harmonics(const Cycle& cycle) const;

 private:
  [[nodiscard]] double frequency_index(double period) const;

  double span_ = 1;
  double harmonic_cost_ = 0;
  Numbers gains_;  // in nats, at even steps from frequency 0 to half a cycle a gap
};

/// The most harmonics that rows a typical gap apart can tell from each other, up to a limit.
[[nodiscard]] Index most_harmonics(double period);

/// The read-out [2 D] of a pair of states of unit variance that turns at `frequency` (in radians a
/// gap), as the Fourier coefficients of the trials' values have it.
[[nodiscard]] Vector fourier_readout(std::span<const TrialRows> trials, double frequency);

/// The fitted values of a trial, less a straight line and under Hann's taper; 0 where missing.
[[nodiscard]] Matrix tapered_values(const TrialRows& trial);

}  // namespace hsde
