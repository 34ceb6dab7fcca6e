#include "helmholtz/state_rule.hpp"

#include "base/fail.hpp"
#include "linalg/symmetry.hpp"

namespace hsde {
namespace {

/// Turns the columns of `z` by Householder reflections: uniformly at random, up to six dimensions.
template <class T>
void turn(Lanes<T> z, const Draws<T>& draws, Purpose purpose, Lanes<T> normal) {
  constexpr Index most_reflections = 5;
  for (Index axis = std::min(z.rows - 1, most_reflections); axis-- > 0;) {
    draws.normal(purpose, axis, normal);
    for (Index k = 0; k < axis; ++k) normal(k) = 0;
    const Pack<T> length = sqrt(dot<T>(normal, normal));
    normal(axis) += if_less(normal(axis), 0, -length, length);
    const Pack<T> factor = T{2} / dot<T>(normal, normal);
    for (Index j = 0; j < z.cols; ++j) {
      const Pack<T> along = factor * dot<T>(normal, z.column(j));
      for (Index k = axis; k < z.rows; ++k) z(k, j) -= along * normal(k);
    }
  }
}

}  // namespace

StateRule StateRule::quadrature(Index dim, int nodes) {
  constexpr double max_points = 1e6;
  const double points = std::pow(nodes, dim);
  if (points > max_points) {
    refuse(
        "A quadrature of {} nodes in {} dimensions has {:.3g} points; the limit is {:.0e}. Lower "
        "correction.nodes, or choose another correction.estimator.",
        nodes, dim, points, max_points);
  }
  StateRule rule(Kind::quadrature, power(nodes, static_cast<int>(dim)));
  rule.dim_ = dim;
  rule.axis_ = gauss_hermite(nodes);
  return rule;
}

Index StateRule::chunk() const {
  constexpr Index widest = 8;
  const Index chunks = (size_ + widest - 1) / widest;
  const Index even = (size_ + chunks - 1) / chunks;
  return kind_ == Kind::antithetic ? even + even % 2 : even;  // a pair stays together
}

double StateRule::weight(Index point) const {
  if (point >= size_) return 0;
  if (kind_ == Kind::turned_axes)
    return (point + 1 < size_ ? 1 : 4) / static_cast<double>(size_ + 3);
  if (kind_ != Kind::quadrature) return 1 / static_cast<double>(size_);
  const Index nodes = std::ssize(axis_.nodes);
  double product = 1;
  for (Index k = 0; k < dim_; ++k, point /= nodes) product *= axis_.weights[point % nodes];
  return product;
}

template <class T>
void StateRule::fill_points(Lanes<T> z, Index first, const Draws<T>& draws, Purpose purpose,
                            Lanes<T> work) const {
  fill(z, 0);
  for (Index j = 0; j < std::min(z.cols, size_ - first); ++j) {
    const Index point = first + j;
    switch (kind_) {
      case Kind::mean:
        break;
      case Kind::random:
        draws.normal(purpose, point, z.column(j));
        break;
      case Kind::antithetic:
        if (j % 2 == 0) {
          draws.normal(purpose, point / 2, z.column(j));
        } else {
          assign(z.column(j), z.column(j - 1), -1);
        }
        break;
      case Kind::sigma_points:
        z(point / 2, j) = std::sqrt(static_cast<T>(z.rows)) * (point % 2 == 0 ? 1 : -1);
        break;
      case Kind::turned_axes:
        if (point + 1 < size_)
          z(point / 2, j) = std::sqrt(static_cast<T>(z.rows + 2)) * (point % 2 == 0 ? 1 : -1);
        break;
      case Kind::quadrature:
        for (Index k = 0, rest = point; k < dim_; ++k, rest /= std::ssize(axis_.nodes)) {
          z(k, j) = static_cast<T>(axis_.nodes[rest % std::ssize(axis_.nodes)]);
        }
        break;
    }
  }
  if (kind_ == Kind::turned_axes) turn(z, draws, purpose, work);
}

template void StateRule::fill_points(Lanes<double>, Index, const Draws<double>&, Purpose,
                                     Lanes<double>) const;
template void StateRule::fill_points(Lanes<float>, Index, const Draws<float>&, Purpose,
                                     Lanes<float>) const;

}  // namespace hsde
