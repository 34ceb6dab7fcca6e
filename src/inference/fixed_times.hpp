#pragma once

#include "inference/estimate.hpp"
#include "inference/training.hpp"

// A deterministic loss takes the path cost at fixed times. With too few, an optimiser lowers the
// loss between them and spoils the nELBO (docs/method.md, "Graded times").

namespace hsde {

/// Raises train.samples to what the present model needs, unless the user chose it. Returns whether
/// it did.
bool add_times_for_spikes(Problem& problem);

/// Says so if `nelbo` lies far above the last loss. Only the root knows that, and returns true.
bool review_fixed_times(const Problem& problem, const TrainingState& state, const Estimate& nelbo,
                        const Notify& notify);

}  // namespace hsde
