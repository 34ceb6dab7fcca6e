#pragma once

#include <span>
#include <vector>

#include "filter/trial_rows.hpp"
#include "linear/system.hpp"

namespace hsde {

/// Other systems to start a fit from, with the read-out and the initial law of `own`: least-squares
/// estimates from `trials`, and then slow and fast relaxations towards `center`, with little and
/// much noise.
[[nodiscard]] std::vector<LinearSystem> other_starts(const LinearSystem& own, const Vector& center,
                                                     std::span<const TrialRows> trials);

}  // namespace hsde
