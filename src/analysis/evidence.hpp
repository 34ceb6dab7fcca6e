#pragma once

#include <cstdint>
#include <optional>

#include "data/dataset.hpp"
#include "inference/estimate.hpp"
#include "model/model.hpp"

namespace hsde {

/// -log p(held-out rows | fitted rows), summed over trials, in nats.
struct Evidence {
  Estimate nll;             // by the particle filters, with the Monte Carlo error
  double gaussian_nll = 0;  // by the Gaussian filter
  double data_se = 0;       // of either, had other rows been drawn; NaN for a single row
  Index values = 0;         // observed in the held-out rows
  Index filters = 0, particles = 0;
  double mean_ess = 0, least_ess = 0;  // of a filter's particles, at a row
};

inline constexpr Index max_particles = 100'000;

/// Every trial of `data` has held-out rows. Ranks share the trials' independent filters, and the
/// result does not depend on how. Collective.
[[nodiscard]] Evidence estimate_evidence(const Model& model, const Dataset& data,
                                         std::optional<Index> particles, std::int64_t seed);

}  // namespace hsde
