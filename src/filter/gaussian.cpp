#include "filter/gaussian.hpp"

#include <cmath>

namespace hsde {
namespace {

/// c = factor a b. Filters make millions of tiny products, whose time Eigen would spend on setting
/// up and on memory.
template <class Dense>
void multiply_into(Dense& c, const Matrix& a, const Dense& b, double factor = 1) {
  constexpr Index largest_plain = 6;
  c.resize(a.rows(), b.cols());
  if (a.rows() > largest_plain && b.cols() > 1) {
    c = factor * product(a, b);
    return;
  }
  for (Index i = 0; i < c.rows(); ++i) {
    for (Index j = 0; j < c.cols(); ++j) {
      double sum = 0;
      for (Index k = 0; k < a.cols(); ++k) sum += a(i, k) * b(k, j);
      c(i, j) = factor * sum;
    }
  }
}

/// out = factor (a + a^T). The two may be the same.
void add_transpose(Matrix& out, const Matrix& a, double factor) {
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index j = 0; j <= i; ++j) out(i, j) = out(j, i) = factor * (a(i, j) + a(j, i));
  }
}

/// a b a^T, for a symmetric b.
Matrix sandwich(const Matrix& a, const Matrix& b) {
  Matrix half, whole;
  multiply_into(half, a, b);
  half.transposeInPlace();
  multiply_into(whole, a, half);
  add_transpose(whole, whole, 0.5);
  return whole;
}

}  // namespace

double fastest_rate(const Matrix& matrix) {
  Matrix square, fourth;
  multiply_into(square, matrix, matrix);
  multiply_into(fourth, square, square);
  return std::sqrt(std::sqrt(fourth.norm()));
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
  const double reach = drift.matrix.cwiseAbs().rowwise().sum().maxCoeff() * length;
  const int doublings = std::isfinite(reach) && reach > 0.5 ? std::ilogb(reach) + 2 : 0;
  const double h = std::ldexp(length, -doublings);

  Transition term{{h * drift.matrix, h * drift.offset}, h * noise};
  Transition sum = term;
  sum.mean.matrix.diagonal().array() += 1;
  AffineMap next;
  for (int order = 2; order < 20 && term.mean.matrix.squaredNorm() > 1e-26; ++order) {
    multiply_into(next.matrix, drift.matrix, term.covariance);
    add_transpose(term.covariance, next.matrix, h / order);
    multiply_into(next.matrix, drift.matrix, term.mean.matrix, h / order);
    multiply_into(next.offset, drift.matrix, term.mean.offset, h / order);
    std::swap(term.mean, next);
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
  Gaussian next{matrix.lazyProduct(state.mean) + offset, sandwich(matrix, state.covariance)};
  next.covariance += transition.covariance;
  return next;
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
