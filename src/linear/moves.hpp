#pragma once

#include "linear/kalman.hpp"
#include "linear/periodogram.hpp"
#include "linear/starting_values.hpp"

namespace hsde {

/// Proposes what to fit, within the constraints, and the most promising first. The one exception
/// is a chain shallower than asked for, which `deeper` takes there a level at a time.
class Moves {
 public:
  /// `trials` must outlive it.
  Moves(std::span<const TrialRows> trials, const SampleSize& size,
        StructureConstraints constraints);

  /// Small structures, with only the cycles that were given.
  [[nodiscard]] std::vector<LinearCandidate> plain_seeds() const;
  /// Those with the cycles that the data's periodogram and dynamic modes show.
  [[nodiscard]] std::vector<LinearCandidate> cyclic_seeds() const;
  /// The structures one change away. `likelihood` is that of the trials.
  [[nodiscard]] std::vector<LinearCandidate> neighbours(const LinearCandidate& parent,
                                                        KalmanLikelihood& likelihood) const;

  /// Whether each cycle that was not given is a pure tone, or recurs within the span and keeps its
  /// phase for a period. Anything else is for a chain or a trend to describe.
  [[nodiscard]] bool cycles_repeat(const LinearCandidate& fitted) const;
  [[nodiscard]] bool too_shallow(const Structure& structure) const;
  /// Starts for `structure` from the data alone; at least one.
  [[nodiscard]] std::vector<LinearCandidate> afresh(const Structure& structure) const;
  /// Other starts for the structure of `fitted`.
  [[nodiscard]] std::vector<LinearCandidate> restarts(const LinearCandidate& fitted) const;
  [[nodiscard]] LinearCandidate deeper(const LinearCandidate& parent) const;

 private:
  [[nodiscard]] Structure constrained(Structure structure) const;
  [[nodiscard]] std::vector<Trend> trends() const;
  [[nodiscard]] Matrix leading_components(const Matrix& values) const;
  [[nodiscard]] std::optional<double> likely_period(double period) const;
  void add_tone_seeds(std::vector<LinearCandidate>& seeds) const;
  void add_cycle_moves(const LinearCandidate& parent, KalmanLikelihood& likelihood,
                       std::vector<LinearCandidate>& moves) const;

  std::span<const TrialRows> trials_;
  SampleSize size_;
  StructureConstraints constraints_;
  Index widest_;
  StartingValues starts_;
  std::optional<Periodogram> periodogram_;  // of the data
};

/// Whether two differ at most in periods that a span of time cannot tell apart.
[[nodiscard]] bool same_structure(const Structure& a, const Structure& b, double span);

}  // namespace hsde
