#pragma once

#include <limits>

#include "hsde/scores.hpp"
#include "inference/fitted.hpp"

namespace hsde {

/// What a model is scored on.
struct Evaluation {
  const Dataset* own_data;  // that it was fitted to
  Options inference;        // from `inference_options`
  const Dataset* new_data = nullptr;
  const Dataset* truth = nullptr;
  Index most_rows = std::numeric_limits<Index>::max();  // a report scores only the first trials
};

/// Collective; every rank gets the result.
[[nodiscard]] Scores evaluate(const Fitted& fitted, const Evaluation& on,
                              const EvaluateOptions& options, const Notify& notify);

}  // namespace hsde
