#pragma once

#include <string>
#include <string_view>

#include "core/index.hpp"
#include "parallel/communicator.hpp"

// The limits of size (docs/cluster.md, "Sizing a job"). Each is checked before the memory is taken.

namespace hsde {

struct Problem;

void check_channels(Index channels);

/// Whether every rank has that much. Collective.
[[nodiscard]] bool fits_in_memory(const Communicator& comm, double bytes);

/// Refuses a `task` that needs more `bytes` on some rank than its share of the node. Collective.
void check_memory(const Communicator& comm, double bytes, std::string_view task,
                  std::string_view remedy);

/// Returns the bytes that a rank needs, roughly, or refuses the problem. Only the model, the
/// posterior family and the count of segments need to be there. Collective.
[[nodiscard]] double check_size(const Problem& problem);

/// Such as "1.5 GiB".
[[nodiscard]] std::string format_bytes(double bytes);

}  // namespace hsde
