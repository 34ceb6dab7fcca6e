#pragma once

#include <vector>

#include "data/timeline.hpp"

namespace hsde {

/// The same trials, with all their rows held out.
[[nodiscard]] std::vector<Trial> all_held_out(std::vector<Trial> trials);

/// The first trials, until they have `rows` in all. Only held-out rows are cut off.
[[nodiscard]] std::vector<Trial> leading_trials(const std::vector<Trial>& trials, Index rows);

}  // namespace hsde
