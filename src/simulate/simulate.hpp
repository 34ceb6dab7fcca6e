#pragma once

#include "hsde/paths.hpp"
#include "inference/fitted.hpp"

// Paths of a fitted model. Both calls are collective, and return this rank's part.

namespace hsde {

/// Ranks share the trials to find their states, and then the paths of each. `new_data` says how
/// `data` were read; it is null if they are the model's own.
[[nodiscard]] Forecast forecast(const Fitted& fitted, const Dataset& data,
                                const DataOptions* new_data, const ForecastOptions& options,
                                const Notify& notify);

/// `data` are the model's own, perhaps with later inputs. Ranks share the paths.
[[nodiscard]] SamplePaths sample(const Fitted& fitted, const Dataset& data,
                                 const SampleOptions& options, const Notify& notify);

}  // namespace hsde
