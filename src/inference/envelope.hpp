#pragma once

#include "inference/problem.hpp"

namespace hsde {

/// A box around the posterior of every trial, in internal units. Where a state has a trend, the box
/// leaves room for it to go on (docs/method.md, "The confining term"). Collective.
[[nodiscard]] Envelope envelope_of(const Problem& problem);

}  // namespace hsde
