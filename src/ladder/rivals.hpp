#pragma once

#include "inference/rival.hpp"

// What the losers of a close choice add to forecasts (docs/ladder.md, "Rivals").

namespace hsde {

/// A rival with less than this weight, against the winner's 1, is not worth keeping.
inline constexpr double least_rival_weight = 0.05;

/// Of a linear structure whose score is `lag` nats above the winner's.
[[nodiscard]] double weight_by_score(double lag);
/// Of an entrant whose forecasts the winner's lead by `lead` standard errors.
[[nodiscard]] double weight_by_forecasts(double lead);

/// Turns the weights, which `rivals` hold as their shares, into shares.
[[nodiscard]] std::vector<Rival> with_shares(std::vector<Rival> rivals);

}  // namespace hsde
