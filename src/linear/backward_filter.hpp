#pragma once

#include <functional>
#include <map>
#include <vector>

#include "linear/conditional.hpp"
#include "linear/discretizer.hpp"

namespace hsde {

/// The square-root information filter, run backward. It turns the posterior into a Markov chain
/// that runs forward, whose marginals and draws then need only sums (docs/linear_kalman.md).
class BackwardFilter {
 public:
  /// Both must outlive it. A system that is of no use gives results that are not finite.
  BackwardFilter(const LinearSystem& system, const Schedule& schedule);

  /// Is shown the transition from a step to the next, given all later rows.
  using Visit = std::function<void(Index step, Conditional&&)>;
  /// Takes `evidence` from the state after `steps` to the state of the first, with its row.
  void run(const Cohort& cohort, Range steps, Evidence& evidence, const Visit& visit = {});

  /// Of a cohort of one.
  [[nodiscard]] ScanElement element(const Cohort& cohort);

  /// Shows the posterior law at each step in turn. `start` is the first state's law given the rows
  /// before the cohort's, and `later` is what the rows after them say.
  void smooth(const Cohort& cohort, const Conditional& start, Evidence later,
              const std::function<void(Index step, const Conditional& law)>& visit);

  /// How many steps' transitions to hold at a time.
  [[nodiscard]] static Index chunk_length(Index steps, Index states, Index trials);

 private:
  [[nodiscard]] Conditional transition(const Cohort& cohort, Index step);
  [[nodiscard]] Matrix row_evidence(const Cohort& cohort, Index step);

  const LinearSystem* system_;
  const Schedule* schedule_;
  Index states_;
  GapTable gaps_;
  bool sound_;
  std::map<Index, Matrix> roots_;      // of Q, by gap
  std::map<Index, Matrix> whiteners_;  // [observed, D], by pattern
};

}  // namespace hsde
