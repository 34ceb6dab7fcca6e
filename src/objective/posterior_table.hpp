#pragma once

#include <span>

#include "hsde/paths.hpp"
#include "posterior/posterior.hpp"

namespace hsde {

/// Of one partition. It counts only the trials that are fitted.
[[nodiscard]] PosteriorTable tabulate(const Model& model, const Posterior& posterior,
                                      const Partition& partition, std::span<const double> points);

}  // namespace hsde
