#include "model/observation/count_quantiles.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hsde {
namespace {

constexpr double large_count = 200;

/// Sums the probabilities from `mass`, that of 0, on. `ratio(k)` is that of k + 1 over that of k.
template <class Ratio>
double invert(double mean, double z, double mass, Ratio ratio) {
  const double level = std::erfc(-z / std::numbers::sqrt2) / 2;
  double count = 0;
  double below = mass;
  while (below < level && (count < mean || mass > 1e-17)) below += mass *= ratio(count++);
  return count;
}

}  // namespace

double negative_binomial_at(double mean, double size, double z) {
  if (!(mean < (size < 10 ? 50 : 1) * large_count)) {
    const double dispersion = 1 / mean + 1 / size;
    if (std::isinf(size)) return std::round(mean + std::sqrt(mean) * z + (z * z - 1) / 6);
    const double root = 1 - dispersion / 9 + z * std::sqrt(dispersion) / 3;  // Wilson and Hilferty
    return std::round(mean * std::pow(std::max(root, 0.0), 3));
  }
  const double none = std::exp(std::isinf(size) ? -mean : -size * std::log1p(mean / size));
  return invert(mean, z, none,
                [&](double k) { return mean * (1 + k / size) / ((k + 1) * (1 + mean / size)); });
}

double binomial_at(double trials, double chance, double z) {
  if (chance > 0.5) return trials - binomial_at(trials, 1 - chance, -z);
  const double mean = trials * chance;
  if (!(mean < large_count))
    return std::round(mean + std::sqrt(mean * (1 - chance)) * z +
                      (1 - 2 * chance) * (z * z - 1) / 6);
  const auto ratio = [&](double k) { return (trials - k) * chance / ((k + 1) * (1 - chance)); };
  return std::min(invert(mean, z, std::exp(trials * std::log1p(-chance)), ratio), trials);
}

}  // namespace hsde
