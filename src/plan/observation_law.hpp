#pragma once

#include "plan/screening.hpp"

// The law of the observations, where the deck leaves it to the data (docs/ladder.md).

namespace hsde {

/// Whether the deck says that the values are counts, or the data have exposures.
[[nodiscard]] bool has_counts(const Options& given, const Dataset& data);

/// Whether the deck leaves it open, and the values look like counts so small that their law
/// matters. Collective.
[[nodiscard]] bool looks_like_counts(const Options& given, const Dataset& data);

/// What `model.observation.log_scale` says, as in a Standardization. Refuses an unknown channel.
[[nodiscard]] std::optional<Numbers> given_log_scale(const ObservationOptions& given,
                                                     const Dataset& data);

/// `given`, with the log scales of the `screening`, and with heavy tails if it has found outliers
/// and the deck allows them.
[[nodiscard]] Options with_noise_law(Options given, const Screening& screening,
                                     const Dataset& data);

}  // namespace hsde
