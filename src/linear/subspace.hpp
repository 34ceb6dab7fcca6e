#pragma once

#include <complex>
#include <optional>
#include <span>
#include <vector>

#include "filter/trial_rows.hpp"

// Least-squares estimates of linear dynamics, to start the likelihood's fits from.

namespace hsde {

/// Runs of rows [rows, channels], one typical gap apart, with no cell missing.
using EvenRuns = std::vector<Matrix>;

/// Interpolates the fitted rows. A long gap ends a run.
[[nodiscard]] EvenRuns even_runs(std::span<const TrialRows> trials);

/// The leading `count` principal axes [D, count] and their mean squares, about zero.
[[nodiscard]] PrincipalAxes leading_axes(const EvenRuns& runs, Index count);

/// x' = transition x + noise, for states that are linear in the channels and of unit covariance.
struct OneStepFit {
  Matrix readout;      // [D, M]; lower triangular if M = D
  Matrix drift;        // the logarithm of the transition
  Matrix residual;     // a lower factor of the noise's covariance [M, M]
  Vector unexplained;  // each channel's standard deviation outside the states
  Vector errors;       // and of its prediction
};
/// With M = D the states whiten the channels in turn; else they are the first M of `principal`.
[[nodiscard]] OneStepFit fit_one_step(const EvenRuns& runs, const PrincipalAxes& principal,
                                      Index width);

struct Tone {
  std::complex<double> exponent;  // a typical gap; its imaginary part is positive
  Vector readout;                 // [2 D], as in CycleParts
};
struct ToneSet {
  std::vector<Tone> tones;  // strongest first
  Vector offset, errors;    // [D]: the mean, and the standard deviation of a prediction's error
  Index slow_modes = 0;     // that turn too little to be tones
};
/// Dynamic mode decompositions of delayed copies of the leading components, of at most
/// `most_states` states: one for each of the `count` widest gaps in their singular values.
[[nodiscard]] std::vector<ToneSet> find_tones(const EvenRuns& runs, const PrincipalAxes& principal,
                                              Index most_states, Index count);

/// Undamped tones of these frequencies, in their order, by least squares on the complete rows of
/// the longest trial. None if those are too few.
[[nodiscard]] std::optional<ToneSet> regress_on_tones(std::span<const TrialRows> trials,
                                                      const Numbers& frequencies);

}  // namespace hsde
