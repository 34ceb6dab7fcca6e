#pragma once

#include "nn/gru.hpp"
#include "posterior/partition.hpp"

namespace hsde {

/// A Gru reads a trial in each lane. For each row it sees the values, which of them are missing,
/// and the time since the row that it read before.
template <class T>
class TrialEncoder {
 public:
  [[nodiscard]] static constexpr Index features(Index channels) { return 2 * channels + 1; }

  /// If `backward`, it reads from the last row to the first.
  TrialEncoder(const Gru& gru, const Partition& partition, WorkingParameters<T>& parameters,
               bool backward);

  /// Also clears `states_bar`.
  void load(const SegmentBatch<T>& batch);
  /// Adds to the parameters' gradient, from `states_bar`.
  void store_gradient() { gru_.backward(states_bar.middle_rows(0, states.rows)); }

  /// The step at which it reads row `n`.
  [[nodiscard]] Index step_of(Index n) const { return backward_ ? rows_ - 1 - n : n; }

  Batch<T> times;  // of each row, since the first; past the end of a trial, its last
  // These have a row for each step.
  Batch<T> inputs, present;
  ConstLanes<T> states;
  Batch<T> states_bar;

 private:
  const Partition* partition_;
  bool backward_;
  Index rows_ = 0;
  GruKernel<T> gru_;
  Observed<T> row_;
};

}  // namespace hsde
