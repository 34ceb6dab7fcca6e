#include "nn/jet.hpp"

namespace hsde {

JetShape::JetShape(Index points, Index directions, int order)
    : points_(points), directions_(directions), order_(order), first_column_{0} {
  for (int k = 0; k <= order; ++k) {
    symmetries_.emplace_back(directions, k);
    first_column_.push_back(first_column_.back() + points * symmetries_.back().orbits());
  }

  const Index n = directions;
  for (Index j = 0; order >= 2 && j < n; ++j) {
    for (Index k = j; k < n; ++k) {
      const Index jk = column(2, j * n + k);
      seconds_.push_back({jk, column(1, j), column(1, k)});
      for (Index l = k; order >= 3 && l < n; ++l) {
        thirds_.push_back({column(3, (j * n + k) * n + l), jk, column(2, j * n + l),
                           column(2, k * n + l), column(1, j), column(1, k), column(1, l)});
      }
    }
  }
}

}  // namespace hsde
