#include "model/observation/noise_law.hpp"

#include <algorithm>
#include <numbers>

#include <array>
#include "base/pack_math.hpp"

namespace hsde {
namespace {

constexpr double log_root_two_pi = 0.9189385332046727;

double log_normal_cdf(double t) {
  if (t > -30) return std::log(std::erfc(-t / std::numbers::sqrt2) / 2);
  const double r = 1 / (t * t);
  return -t * t / 2 - std::log(-t) - log_root_two_pi + std::log1p(r * (-1 + r * (3 - 15 * r)));
}

/// log L under one Gaussian, and the first two derivatives of L in the mean, over L.
struct Component {
  Component(double error, double variance, int side) {
    const double sd = std::sqrt(variance);
    const double t = (side < 0 ? -error : error) / sd;
    const double log_density = -t * t / 2 - log_root_two_pi;
    if (side == 0) {
      log_likelihood = log_density - std::log(sd);
      first = -t / sd;
      second = (t * t - 1) / variance;
      return;
    }
    log_likelihood = log_normal_cdf(t);
    const double hazard = std::exp(log_density - log_likelihood);
    first = side * hazard / sd;
    second = -t * hazard / variance;
  }

  double log_likelihood, first, second;
};

/// A sum of weights that are given by their logarithms, and of some terms times them.
struct WeightedSums {
  void add(double log_weight, const std::array<double, 4>& terms) {
    const double fade = log_weight > top ? std::exp(top - log_weight) : 1;
    const double weight = log_weight > top ? 1 : std::exp(log_weight - top);
    top = std::max(top, log_weight);
    total = fade * total + weight;
    for (std::size_t n = 0; n < terms.size(); ++n) sums[n] = fade * sums[n] + weight * terms[n];
  }
  [[nodiscard]] double mean(std::size_t n) const { return sums[n] / total; }

  double top = -HUGE_VAL, total = 0;
  std::array<double, 4> sums{};
};

}  // namespace

// The noise has the variance scale^2 / w, where w ~ Gamma(a, a) and a = dof / 2. The trapezoidal
// rule in u = log w converges geometrically. L solves the heat equation, so `second` / 2 is also
// the derivative of log L in the variance.
NoiseLaw::Fit NoiseLaw::fit(double error, double variance, int side) const {
  if (is_gaussian()) {
    const auto [log_likelihood, first, second] = Component(error, variance + scale * scale, side);
    return {-log_likelihood, -first, first * first - second, -second * scale * scale};
  }
  constexpr double negligible = 23;  // nats
  constexpr double least_u = -600;
  const double a = dof / 2;
  const double step = 1 / std::sqrt(6 + 1.3 * a);
  const double far_mode = -std::log1p(std::pow(error / scale, 2) / dof);  // that of an outlier
  WeightedSums sums;
  const auto add = [&](double u) {
    const double w = std::exp(u);
    const double noise = scale * scale / w;
    const auto [log_likelihood, first, second] = Component(error, variance + noise, side);
    const double log_weight = a * (1 + u - w) + log_likelihood;
    sums.add(log_weight, {first, second, second * noise, 1 + u - w});
    return log_weight > sums.top - negligible;
  };
  for (double u = 0; a * (1 + u - std::exp(u)) > -negligible; u += step) add(u);
  double u = -step;
  while (u > least_u && (add(u) || u > far_mode)) u -= step;

  const double normalizer = a * std::log(a) - a - log_gamma(Pack<double>(a))[0];
  return {-sums.top - std::log(step * sums.total) - normalizer, -sums.mean(0),
          sums.mean(0) * sums.mean(0) - sums.mean(1), -sums.mean(2),
          -a * (std::log(a) - digamma(Pack<double>(a))[0] + sums.mean(3))};
}

// Newton's method, on the logarithms of the quantile and of its tail.
double NoiseLaw::quantile(double z) const {
  if (is_gaussian() || z == 0) return scale * z;
  const double wanted = -log_normal_cdf(-std::abs(z));
  double t = scale * std::sqrt(dof * std::expm1(z * z * (dof + 0.5) / (dof * dof)));
  for (int n = 0; n < 20; ++n) {
    const Fit tail = fit(t, 0, -1);
    const double move = std::clamp((wanted - tail.loss) / (t * tail.slope), -2.0, 2.0);
    t *= std::exp(move);
    if (!(std::abs(move) > 1e-3)) break;
  }
  return std::copysign(t, z);
}

}  // namespace hsde
