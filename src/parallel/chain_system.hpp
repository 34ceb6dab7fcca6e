#pragma once

#include <span>

#include "parallel/distributed_vector.hpp"

struct _p_Mat;  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)
struct _p_KSP;  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

namespace hsde {

void destroy_mat(_p_Mat** mat);
void destroy_ksp(_p_KSP** ksp);

/// A positive definite, block tridiagonal system, summed from links that each join a block to the
/// next. The blocks are spread as in a DistributedVector. Each rank factors its own part exactly,
/// and conjugate gradients mend the few links between ranks.
class ChainSystem {
 public:
  /// Collective.
  ChainSystem(const Communicator& comm, Index owned_blocks, Index block_size, bool ghost);

  /// Adds `matrix` [2 n, 2 n] and `right` [2 n] to this rank's blocks `block` and `block + 1`.
  void add_link(Index block, std::span<const double> matrix, std::span<const double> right);

  /// Writes `solution`, which is NaN if the solver breaks down, and clears the system.
  /// Every block needs a link. Collective.
  void solve();

  DistributedVector solution;

 private:
  Index size_, first_block_;
  DistributedVector right_;
  PetscHandle<_p_Mat*, destroy_mat> matrix_;
  PetscHandle<_p_KSP*, destroy_ksp> solver_;
};

}  // namespace hsde
