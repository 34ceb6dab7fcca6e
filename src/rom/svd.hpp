#pragma once

#include <optional>

#include "linalg/dense.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

/// When to stop: at a number of modes, or else at a fraction of the energy.
struct Truncation {
  std::optional<Index> modes;
  double energy = 1;
};

struct Decomposition {
  Numbers singular_values;  // [K], falling
  Matrix modes;             // [K, this rank's cells], orthonormal over all ranks
  Matrix coefficients;      // [K, frames], on every rank
  double total_energy = 0;  // the sum of all squared singular values
};

/// The leading singular vectors of the `training` frames of `snapshots` [frames, this rank's
/// cells], by SLEPc, and every frame's coefficients. Modes that are only rounding error are left
/// out, so there may be fewer than wanted. Of `snapshots`, it leaves what they do not hold.
/// Collective.
[[nodiscard]] Decomposition decompose(const Communicator& comm, Matrix& snapshots, Range training,
                                      const Truncation& truncation);

}  // namespace hsde
