#pragma once

#include "helmholtz/eigenframe.hpp"
#include "objective/time_rule.hpp"
#include "posterior/posterior.hpp"

namespace hsde {

/// For the segments that `posterior` has loaded: at either end, the share of the `length` in which
/// diffusion alone doubles the least variance. It overwrites `q` and `frame`.
template <class T>
[[nodiscard]] Grading<Pack<T>> grading_toward_spikes(PosteriorKernel<T>& posterior, Pack<T> length,
                                                     const Coordinates<T>& whitened, Marginal<T>& q,
                                                     Eigenframe<T>& frame) {
  constexpr T least_fraction = sizeof(T) == 8 ? 1e-12 : 1e-6;  // that a position near 1 resolves
  const auto doubling = [&](T position) {
    posterior.marginal(position, false, q);
    frame.enter(q, whitened);
    Pack<T> least = frame.variances()(0);
    for (Index i = 1; i < q.mean.rows; ++i) least = min(least, frame.variances()(i));
    return max(min(least / length, 1), least_fraction);
  };
  return {doubling(0), doubling(1)};
}

}  // namespace hsde
