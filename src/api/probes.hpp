#pragma once

#include "hsde/fitted_model.hpp"

namespace hsde {

/// The `model`, with a further channel for each of the probes of `data`, if there are any. Its own
/// data stay as they were. Collective.
[[nodiscard]] FittedModel with_probes(MPI_Comm comm, const FittedModel& model, const NewData& data);

}  // namespace hsde
