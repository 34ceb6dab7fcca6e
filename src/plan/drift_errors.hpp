#pragma once

#include "plan/regression.hpp"
#include "plan/smooth_states.hpp"

namespace hsde {

/// The errors of a drift last longer than white noise does. So this is the factor on a diffusion
/// of sqrt(`variances`), at each row, whose 90% bands hold 90% of the errors eight turns ahead.
[[nodiscard]] double diffusion_for_errors(const RegressedDrift& drift, const SmoothStates& known,
                                          const Vector& variances);

}  // namespace hsde
