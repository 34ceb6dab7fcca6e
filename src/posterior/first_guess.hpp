#pragma once

#include <span>
#include <vector>

#include "model/starting_point.hpp"
#include "posterior/partition.hpp"

namespace hsde {

/// The states that the data suggest, for a posterior to start from. A guess depends only on rows
/// within `reach` of it, so with that margin around each partition, the ranks agree.
class FirstGuess {
 public:
  [[nodiscard]] static Index reach(Index dim, Index channels);

  FirstGuess(const Partition& partition, const StartingPoint& start);

  /// The states [K] at `position` along `segment`: linear between rows.
  void states_at(const Segment& segment, double position, std::span<double> states) const;

 private:
  [[nodiscard]] double& state(Index row, Index k) {
    return states_[(row - partition_->rows.begin) * dim_ + k];
  }
  [[nodiscard]] double filled_value(Index trial, Range rows, Index row, Index channel) const;
  void guess_trial(Index trial, const StartingPoint& start);

  const Partition* partition_;
  Index dim_;
  std::vector<double> states_;  // [rows of the partition, K]
};

}  // namespace hsde
