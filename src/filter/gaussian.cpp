#include "filter/gaussian.hpp"

#include <cmath>

namespace hsde {
namespace {

Matrix symmetric_part(const Matrix& a) {
  return (a + a.transpose()) / 2;
}

/// a b a^T.
Matrix sandwich(const Matrix& a, const Matrix& b) {
  return symmetric_part(product(product(a, b), a.transpose()));
}

}  // namespace

double fastest_rate(const Matrix& matrix) {
  const Matrix square = product(matrix, matrix);
  return std::pow(product(square, square).norm(), 0.25);
}

Tilt::Tilt(const Matrix& covariance, const Potential& potential)
    : root(covariance_root(covariance)) {
  const Matrix weighted = product(root.transpose(), potential.precision);
  Matrix information = product(weighted, root);
  information.diagonal().array() += 1;
  factor = covariance_root(information);
  inverse_factor = lower_inverse(factor);
  gain = product(inverse_factor, weighted);
  pull = inverse_factor.lazyProduct(Vector(root.transpose().lazyProduct(potential.shift)));
}

// Taylor series over a length short enough for them, which is then doubled.
Transition transition_of(const AffineMap& drift, const Matrix& noise, double length) {
  const Index dim = noise.rows();
  const double reach = drift.matrix.cwiseAbs().rowwise().sum().maxCoeff() * length;
  const int doublings = std::isfinite(reach) && reach > 0.5 ? std::ilogb(reach) + 2 : 0;
  const double h = std::ldexp(length, -doublings);
  const Matrix scaled = h * drift.matrix;

  Transition term{{scaled, h * drift.offset}, h * noise};
  Transition sum = term;
  sum.mean.matrix += Matrix::Identity(dim, dim);
  for (int order = 2; order < 20 && term.mean.matrix.norm() > 1e-13; ++order) {
    const Matrix moved = product(scaled, term.covariance);
    term.covariance = (moved + moved.transpose()) / order;
    term.mean.matrix = product(scaled, term.mean.matrix) / order;
    term.mean.offset = Vector(scaled.lazyProduct(term.mean.offset) / order);
    sum.covariance += term.covariance;
    sum.mean.matrix += term.mean.matrix;
    sum.mean.offset += term.mean.offset;
  }
  for (int n = 0; n < doublings; ++n) {
    Gaussian from_zero = predict({sum.mean.offset, sum.covariance}, sum);
    sum = {{product(sum.mean.matrix, sum.mean.matrix), std::move(from_zero.mean)},
           std::move(from_zero.covariance)};
  }
  return sum;
}

Gaussian predict(const Gaussian& state, const Transition& transition) {
  const auto& [matrix, offset] = transition.mean;
  return {matrix.lazyProduct(state.mean) + offset,
          sandwich(matrix, state.covariance) + transition.covariance};
}

Gaussian condition(const Gaussian& state, const Potential& potential, double* divergence) {
  const Tilt tilt(state.covariance, potential);
  const Vector push = tilt.pull - tilt.gain.lazyProduct(state.mean);
  const Vector z = tilt.inverse_factor.transpose().lazyProduct(push);
  if (divergence != nullptr) {
    *divergence =
        (z.squaredNorm() + tilt.inverse_factor.squaredNorm() - static_cast<double>(z.size())) / 2 +
        tilt.factor.diagonal().array().log().sum();
  }
  const Matrix root = product(tilt.root, tilt.inverse_factor.transpose());
  return {state.mean + tilt.root.lazyProduct(z), product(root, root.transpose())};
}

Potential pull_back(const Potential& potential, const Transition& transition, const Tilt& tilt) {
  const auto& [matrix, offset] = transition.mean;
  const Matrix precision = potential.precision - product(tilt.gain.transpose(), tilt.gain);
  const Vector shift = potential.shift - tilt.gain.transpose().lazyProduct(tilt.pull) -
                       precision.lazyProduct(offset);
  return {sandwich(matrix.transpose(), precision), matrix.transpose().lazyProduct(shift)};
}

}  // namespace hsde
