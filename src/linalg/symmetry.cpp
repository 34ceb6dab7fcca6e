#include "linalg/symmetry.hpp"

#include <algorithm>

namespace hsde {

Symmetry::Symmetry(Index dim, int order) : orbit_(power(dim, order)) {
  std::vector<Index> indices(order);
  for (Index entry = 0; entry < entries(); ++entry) {
    Index rest = entry;
    for (Index& index : indices) {
      index = rest % dim;
      rest /= dim;
    }
    std::sort(indices.begin(), indices.end());
    Index sorted = 0;
    for (const Index index : indices) sorted = sorted * dim + index;

    if (sorted == entry) {  // The sorted entry is the first of its orbit.
      orbit_[entry] = orbits();
      fraction_.push_back(0);
    }
    orbit_[entry] = orbit_[sorted];
    ++fraction_[orbit_[entry]];
  }
  for (double& fraction : fraction_) fraction = 1 / fraction;
}

}  // namespace hsde
