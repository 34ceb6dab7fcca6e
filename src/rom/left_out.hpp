#pragma once

#include "rom/svd.hpp"

namespace hsde {

/// [this rank's cells]: the mean square of what as many modes as `basis` has leave of frames that
/// they were not made from. `rest` is what `decompose` left, and is overwritten. Collective.
[[nodiscard]] Vector left_out_of_new_frames(const Communicator& comm, Matrix& rest, Range training,
                                            const Decomposition& basis);

}  // namespace hsde
