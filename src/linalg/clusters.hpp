#pragma once

#include "linalg/dense.hpp"

namespace hsde {

/// `count` centres for the rows of `points`, by k-means. Each starts at the point farthest from
/// those before it, so the first few already span them all.
[[nodiscard]] Matrix cluster_centers(const Matrix& points, Index count);

}  // namespace hsde
