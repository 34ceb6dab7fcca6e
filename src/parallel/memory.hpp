#pragma once

#include "parallel/communicator.hpp"

namespace hsde {

/// Whether every rank has that much. Collective.
[[nodiscard]] bool fits_in_memory(const Communicator& comm, double bytes);

/// Refuses a `task` that needs more `bytes` on some rank than its part of the node. Collective.
void check_memory(const Communicator& comm, double bytes, std::string_view task,
                  std::string_view remedy);

/// Such as "1.5 GiB".
[[nodiscard]] std::string format_bytes(double bytes);

}  // namespace hsde
