#pragma once

#include <vector>

#include "linear/system.hpp"

namespace hsde {

/// A state whose scale no fixed parameter sets can grow without changing the dynamics. Beside it
/// the initial law then shrinks to a point, in spite of its penalty, and a fit never ends. This
/// penalises such `states` if they move by much more than a unit within `horizon`, which a change
/// of scale can always avoid. The initial covariance counts only if it is `learned`. Adds its
/// gradient.
double scale_penalty(const LinearSystem& system, const std::vector<Index>& states, double horizon,
                     bool learned, LinearSystem& gradient);

}  // namespace hsde
