#pragma once

#include <cstdint>
#include <optional>

#include "data/dataset.hpp"
#include "hsde/scores.hpp"
#include "inference/estimate.hpp"
#include "model/model.hpp"

namespace hsde {

inline constexpr Index max_particles = 100'000;

/// Every trial of `data` has held-out rows. Ranks share the trials' independent filters, and the
/// result does not depend on how. Collective.
[[nodiscard]] LogEvidence estimate_evidence(const Model& model, const Dataset& data,
                                            std::optional<Index> particles, std::int64_t seed);

}  // namespace hsde
