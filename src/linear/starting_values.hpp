#pragma once

#include "linear/structure_fit.hpp"
#include "linear/subspace.hpp"

namespace hsde {

/// Where the fit of a Structure starts. What each method returns is yet to be fitted.
class StartingValues {
 public:
  /// `trials` must outlive it. No chain will be wider than `widest`.
  StartingValues(std::span<const TrialRows> trials, const SampleSize& size, Index widest);

  /// From the data alone. A `leading` chain carries the data's variance, with the drift of least
  /// squares; another is brief, and only as large as the errors that the other blocks leave.
  [[nodiscard]] LinearCandidate from_data(const Structure& structure, bool leading) const;
  /// With the blocks of `parent` that `structure` has too, unless the chain is to start anew.
  [[nodiscard]] LinearCandidate from_parent(const Structure& structure,
                                            const LinearCandidate& parent,
                                            bool new_chain = false) const;
  /// `start` with its rates and sizes changed severalfold, in a way that `number` decides.
  [[nodiscard]] LinearCandidate scattered(LinearCandidate start, Index number) const;
  /// `structure` has a cycle for each of the first of the tones.
  [[nodiscard]] LinearCandidate from_tones(const Structure& structure, const ToneSet& set) const;

  /// With cycles that are all but pure tones. None without cycles, or with too few complete rows.
  [[nodiscard]] std::optional<LinearCandidate> from_regression(const Structure& structure) const;

  /// Whether least squares finds a direction that expands.
  [[nodiscard]] bool shows_growth() const;
  [[nodiscard]] const EvenRuns& runs() const { return runs_; }
  [[nodiscard]] const PrincipalAxes& principal() const { return principal_; }

 private:
  /// `errors` [D] is the size of what is yet to be explained.
  [[nodiscard]] ModelParts fresh_parts(const Structure& structure, const Vector& errors) const;
  [[nodiscard]] ChainParts brief_chain(Index width, const Vector& errors) const;
  [[nodiscard]] Matrix error_factor(const Vector& errors) const;
  [[nodiscard]] LinearCandidate packed(const Structure& structure, ModelParts parts,
                                       const Vector& errors) const;

  std::span<const TrialRows> trials_;
  SampleSize size_;
  EvenRuns runs_;
  PrincipalAxes principal_;
  OneStepFit one_step_;  // of the widest chain
};

}  // namespace hsde
