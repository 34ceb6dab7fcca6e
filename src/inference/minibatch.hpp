#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/index.hpp"

namespace hsde {

/// Chooses a fraction of the segments in each step: runs of them, evenly spaced from a random
/// offset. So each segment is equally likely, and each rank has its part of the work.
class Minibatch {
 public:
  /// `mine` are the ids of this rank's segments.
  Minibatch(double fraction, Index run_length, Range mine);

  void choose(std::int64_t seed, std::int64_t step);

  /// This rank's chosen segments, counted from its first.
  [[nodiscard]] std::span<const Range> runs() const { return runs_; }
  /// Whether the segment just before this rank's is chosen.
  [[nodiscard]] bool has_predecessor() const { return has_predecessor_; }

 private:
  double fraction_, period_;
  Range mine_;
  std::vector<Range> runs_;
  bool has_predecessor_ = true;
};

}  // namespace hsde
