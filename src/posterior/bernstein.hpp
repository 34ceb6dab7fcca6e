#pragma once

#include "base/batch.hpp"

namespace hsde {

/// Writes the Bernstein polynomials B_j and their rates to the columns of `weights` [p + 1, 2], by
/// de Casteljau's recursion. The rates come from its last but one stage.
template <class T>
void set_bernstein_weights(Lanes<T> weights, Pack<T> position, Pack<T> inverse_length) {
  const Pack<T> slope = static_cast<T>(weights.rows - 1) * inverse_length;
  weights(0, 0) = 1;
  for (Index stage = 1; stage < weights.rows; ++stage) {
    Pack<T> left = 0;
    for (Index j = 0; j <= stage; ++j) {
      const Pack<T> here = j < stage ? weights(j, 0) : 0;
      weights(j, 0) = position * left + (1 - position) * here;
      weights(j, 1) = slope * (left - here);
      left = here;
    }
  }
}

}  // namespace hsde
