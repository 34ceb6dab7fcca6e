#pragma once

#include <span>
#include <vector>

#include "inference/problem.hpp"
#include "objective/fisher.hpp"
#include "parallel/chain_system.hpp"

namespace hsde {

/// Solves one curve's Fisher system over all ranks. Each element first eliminates its interior
/// points, in its lane, which leaves a chain of the elements' ends.
class CondensedSystem {
 public:
  /// For the `entries` of each control point. Collective.
  CondensedSystem(const Problem& problem, Range entries);

  /// What a rank holds for a curve of `size` entries, PETSc's matrix and its factor included.
  [[nodiscard]] static double bytes(const Problem& problem, Index size);

  /// Takes the system of some elements, and destroys it. A trial comes whole or not at all.
  void add(const SegmentBatch<double>& batch, Lanes<double> system);

  /// Writes minus the solution to `step`, which is laid out as the control points. To the entry of
  /// each segment in `decrements` it adds its part of gradient . solution. Collective.
  void solve(std::span<double> step, std::span<double> decrements);

 private:
  /// What back substitution needs of a batch.
  struct Kept {
    SegmentBatch<double> batch;
    Batch<double> factor;    // the interior columns of Cholesky's
    Batch<double> gradient;  // as it came
  };

  [[nodiscard]] Index index_of(const Segment& segment) const;
  /// Of the segment's first end, among this rank's.
  [[nodiscard]] Index block_of(const Segment& segment) const;
  void substitute(const Kept& kept, std::span<const double> ends, std::span<double> step,
                  std::span<double> decrements);

  const Problem* problem_;
  Range entries_;
  Index degree_, interior_;  // p; the unknowns that an element eliminates
  ChainSystem chain_;
  std::vector<Kept> kept_;
  Index kept_count_ = 0;
  std::vector<bool> added_;  // of each segment
  Numbers link_, right_;
  Batch<double> unknowns_;
};

}  // namespace hsde
