#pragma once

#include <string>
#include <vector>

#include "model/spec.hpp"
#include "plan/data_moments.hpp"

namespace hsde {

/// Warnings of what a fit would take at face value: outliers, channels of round-off, and channels
/// that are combinations of others. Collective.
[[nodiscard]] std::vector<std::string> review_data(const ChannelMeans& rows, const Dataset& data,
                                                   const DataMoments& moments,
                                                   const ModelSpec& model);

/// If the model observes counts, refuses any value that is not one. Collective.
void check_values(const Dataset& data, const ModelSpec& model);

}  // namespace hsde
