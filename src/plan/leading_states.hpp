#pragma once

#include <optional>

#include "plan/data_moments.hpp"

namespace hsde {

/// The default of `model.drift.leading_states`: 2 or 3, if the states are the channels of smooth
/// data, and each later channel is a function of that many first ones. Collective.
[[nodiscard]] std::optional<int> find_leading_states(const ChannelMeans& rows, Index row_count,
                                                     const DataMoments& moments,
                                                     const ModelOptions& model);

}  // namespace hsde
