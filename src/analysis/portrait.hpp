#pragma once

#include "hsde/dynamics.hpp"
#include "inference/fitted.hpp"

namespace hsde {

/// Of the drift near the states that the model's own `data` visit (docs/predict.md, "analyze").
/// Ranks share the values of a sweep, and all get the result. Collective.
[[nodiscard]] Analysis analyze(const Fitted& fitted, const Dataset& data,
                               const AnalyzeOptions& options);

}  // namespace hsde
