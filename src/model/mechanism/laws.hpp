#pragma once

#include "base/pack.hpp"
#include "formula/parser.hpp"

// The laws of the equations' channels, in the user's units.

namespace hsde {

using LawArguments = std::array<Pack<double>, 3>;

/// -log of the density of a cell that is not absent; or of its probability.
[[nodiscard]] Pack<double> law_loss(LawKind kind, const LawArguments& arguments, double cell);

/// The value that lies as far out as the standard normal `z`.
[[nodiscard]] Pack<double> law_value(LawKind kind, const LawArguments& arguments, Pack<double> z);

}  // namespace hsde
