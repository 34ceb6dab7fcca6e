#pragma once

#include "filter/mechanism_filter.hpp"

// The parameters that vary by trial, integrated out by Laplace's approximation.

namespace hsde {

struct TrialEffects {
  Pack<double> loss;  // -log p of the rows
  Gaussian law;       // of the effects, in the first lane
};

/// Given the first `rows` of `trial`. It starts from the typical trial, so nothing is remembered.
[[nodiscard]] TrialEffects find_effects(MechanismFilter& filter, const TrialRows& trial,
                                        Index rows);

/// Gives all lanes these effects.
void set_effects(MechanismKernel& kernel, const Vector& effects);

}  // namespace hsde
