#pragma once

#include "hsde/options.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

/// `options`, with what their equations say of the data, if they have any: the channels are those
/// with a law, and a column of the table that they name is a known input. Collective.
[[nodiscard]] Options with_data_of_equations(const Communicator& comm, Options options);

}  // namespace hsde
