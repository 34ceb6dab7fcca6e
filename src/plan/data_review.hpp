#pragma once

#include <string>
#include <vector>

#include "model/spec.hpp"
#include "plan/data_moments.hpp"

namespace hsde {

/// Warnings of what a fit would take at face value: `outliers`, channels of round-off, and channels
/// that are combinations of others.
[[nodiscard]] std::vector<std::string> review_data(const Dataset& data, const DataMoments& moments,
                                                   const ModelSpec& model,
                                                   const std::vector<Cell>& outliers);

/// Refuses a cell that the model's law cannot have, such as a count of 0.5. Collective.
void check_values(const Dataset& data, const ModelOptions& model);

/// Names the values that a `log_scale` cannot hold; empty if there are none. Collective.
[[nodiscard]] std::string review_log_scales(const Dataset& data, const Numbers& log_scale);

}  // namespace hsde
