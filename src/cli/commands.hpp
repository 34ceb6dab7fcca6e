#pragma once

#include "cli/arguments.hpp"
#include "cli/console.hpp"
#include "parallel/communicator.hpp"

namespace hsde::cli {

/// Carries out a command, and returns the exit code. Collective.
[[nodiscard]] int execute(const Command& command, const Communicator& comm, Console& console);

/// Whether a signal has asked `fit` or `infer` to stop.
[[nodiscard]] bool stop_was_signalled();

}  // namespace hsde::cli
