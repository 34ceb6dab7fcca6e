#pragma once

#include <vector>

#include "base/index.hpp"

namespace hsde {

/// A rule for the mean of a function of one variable: its weights sum to 1.
struct Quadrature {
  std::vector<double> nodes, weights;
};

/// For the uniform law on [0, 1], with a node at each end: exact to degree 2 nodes - 3.
[[nodiscard]] Quadrature gauss_lobatto(Index nodes);
/// For the standard normal law.
[[nodiscard]] Quadrature gauss_hermite(Index nodes);

}  // namespace hsde
