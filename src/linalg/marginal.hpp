#pragma once

#include "linalg/blocks.hpp"

namespace hsde {

/// q(x, t) = N(m, S) and its rate of change, at one time in each lane; or the gradient of a cost
/// with respect to them, whose matrices are symmetric too.
template <class T>
struct Marginal {
  explicit Marginal(Blocks pattern)
      : blocks(pattern),
        mean(blocks.dim),
        covariance(blocks.dim, blocks.dim),
        mean_rate(blocks.dim),
        covariance_rate(blocks.dim, blocks.dim) {}

  Blocks blocks;  // of both matrices
  Batch<T> mean, covariance;
  Batch<T> mean_rate, covariance_rate;
};

}  // namespace hsde
