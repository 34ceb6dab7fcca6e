#include "helmholtz/state_rule.hpp"

#include "base/fail.hpp"
#include "linalg/symmetry.hpp"

namespace hsde {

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

double StateRule::weight(Index point) const {
  if (point >= size_) return 0;
  if (kind_ != Kind::quadrature) return 1 / static_cast<double>(size_);
  const Index nodes = std::ssize(axis_.nodes);
  double product = 1;
  for (Index k = 0; k < dim_; ++k, point /= nodes) product *= axis_.weights[point % nodes];
  return product;
}

template <class T>
void StateRule::fill_points(Lanes<T> z, Index first, const Draws<T>& draws, Purpose purpose) const {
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
      case Kind::quadrature:
        for (Index k = 0, rest = point; k < dim_; ++k, rest /= std::ssize(axis_.nodes)) {
          z(k, j) = static_cast<T>(axis_.nodes[rest % std::ssize(axis_.nodes)]);
        }
        break;
    }
  }
}

template void StateRule::fill_points(Lanes<double>, Index, const Draws<double>&, Purpose) const;
template void StateRule::fill_points(Lanes<float>, Index, const Draws<float>&, Purpose) const;

}  // namespace hsde
