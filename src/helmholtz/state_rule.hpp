#pragma once

#include "base/random.hpp"
#include "linalg/quadrature.hpp"

namespace hsde {

/// Weighted points z that stand in for N(0, I) in an expectation.
class StateRule {
 public:
  /// z = 0 alone.
  [[nodiscard]] static StateRule mean() { return {Kind::mean, 1}; }
  [[nodiscard]] static StateRule random(Index draws) { return {Kind::random, draws}; }
  /// Random pairs z, -z.
  [[nodiscard]] static StateRule antithetic(Index pairs) { return {Kind::antithetic, 2 * pairs}; }
  /// +-sqrt(K) along each axis: exact to degree 3.
  [[nodiscard]] static StateRule sigma_points(Index dim) { return {Kind::sigma_points, 2 * dim}; }
  /// Zero, and +-sqrt(K + 2) along axes that each site turns at random: exact to degree 3, and to
  /// degree 5 in the mean over sites. An optimiser would hide its errors between fixed axes.
  [[nodiscard]] static StateRule turned_axes(Index dim) { return {Kind::turned_axes, 2 * dim + 1}; }
  /// The tensor Gauss-Hermite rule: exact to degree 2 nodes - 1 in each coordinate.
  [[nodiscard]] static StateRule quadrature(Index dim, int nodes);

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] bool is_one_pair() const { return kind_ == Kind::antithetic && size_ == 2; }

  /// How many points to take at a time: as many as suit the registers, with little left over.
  [[nodiscard]] Index chunk() const;

  /// Zero past the last point, so that the points can be taken in equal chunks.
  [[nodiscard]] double weight(Index point) const;

  /// Fills the columns of `z` with the points from `first` on. `work` is a column.
  template <class T>
  void fill_points(Lanes<T> z, Index first, const Draws<T>& draws, Purpose purpose,
                   Lanes<T> work) const;

 private:
  enum class Kind { mean, random, antithetic, sigma_points, turned_axes, quadrature };

  StateRule(Kind kind, Index size) : kind_(kind), size_(size) {}

  Kind kind_;
  Index size_;
  Index dim_ = 0;
  Quadrature axis_;
};

}  // namespace hsde
