#pragma once

#include "linear/family.hpp"

namespace hsde {

/// What evaluations of the likelihood cost, in nominal seconds of one core. It is counted and not
/// timed, so that a search takes the same course on any machine.
class EffortModel {
 public:
  EffortModel(std::span<const TrialRows> trials, const SampleSize& size);

  /// Of the likelihood and its gradient.
  [[nodiscard]] double evaluation(const Structure& structure) const;
  /// What a search may spend.
  [[nodiscard]] double budget() const;

 private:
  [[nodiscard]] double evaluation(Index states) const;

  SampleSize size_;
  double covariances_ = 0;  // rows, counting once those of trials that are sampled alike
  double gaps_ = 0;         // distinct lengths of time
  double pieces_ = 0;       // between the inputs' knots
};

/// How many rows, over all trials, a search can afford.
[[nodiscard]] Index affordable_rows(Index channels);

}  // namespace hsde
