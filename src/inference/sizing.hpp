#pragma once

#include <string>
#include <string_view>

#include "base/index.hpp"
#include "parallel/communicator.hpp"

// The limits of size (docs/cluster.md, "Sizing a job"). Each is checked before the memory is taken.

namespace hsde {

struct Problem;

void check_channels(Index channels);

/// Returns the bytes that a rank needs, roughly, or refuses the problem. Only the model, the
/// posterior family and the count of segments need to be there. Collective.
[[nodiscard]] double check_size(const Problem& problem);

}  // namespace hsde
