#pragma once

#include <vector>

#include "base/batch.hpp"

namespace hsde {

[[nodiscard]] constexpr Index power(Index base, int exponent) {
  return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

/// Groups the K^order entries of a dense tensor into orbits: those whose indices are permutations
/// of each other. Orbits are numbered in the order of their sorted indices.
class Symmetry {
 public:
  Symmetry(Index dim, int order);

  [[nodiscard]] Index entries() const { return std::ssize(orbit_); }
  [[nodiscard]] Index orbits() const { return std::ssize(fraction_); }
  [[nodiscard]] Index orbit(Index entry) const { return orbit_[entry]; }

  /// Each row of `tensors` [n, K^order] becomes its mean over all permutations of the indices. The
  /// map is its own adjoint. `work` has a row for each orbit.
  template <class T>
  void symmetrize(Lanes<T> tensors, Lanes<T> work) const {
    for (Index row = 0; row < tensors.rows; ++row) {
      fill(work, 0);
      for (Index e = 0; e < entries(); ++e) work(orbit_[e]) += tensors(row, e);
      for (Index e = 0; e < entries(); ++e) {
        tensors(row, e) = work(orbit_[e]) * static_cast<T>(fraction_[orbit_[e]]);
      }
    }
  }

 private:
  std::vector<Index> orbit_;
  std::vector<double> fraction_;  // one over the size of each orbit
};

}  // namespace hsde
