#include "analysis/scoring_rules.hpp"

#include <cmath>
#include <numbers>

#include "simulate/forecast_paths.hpp"

namespace hsde {

Prediction judge_paths(const Matrix& paths, const Matrix& sound, Index d, double y) {
  const Numbers sorted = sorted_column(sound, d);
  const auto count = static_cast<double>(sorted.size());
  double error = 0;
  double distances = 0;  // summed over the pairs of paths
  for (std::size_t n = 0; n < sorted.size(); ++n) {
    error += std::abs(sorted[n] - y);
    distances += (2 * static_cast<double>(n) + 1 - count) * sorted[n];
  }
  // Antithetic partners lie farther apart than independent draws, so they are no pair.
  double pairs = count * (count - 1) / 2;
  const bool all_sound = sound.rows() == paths.rows();
  for (Index n = 0; n + 1 < paths.rows(); n += 2) {
    if (!all_sound && !paths.middleRows(n, 2).allFinite()) continue;
    distances -= std::abs(paths(n, d) - paths(n + 1, d));
    pairs -= 1;
  }
  return {as_vector(sorted).sum() / count, error / count - distances / std::max(pairs, 1.0) / 2,
          quantile(sorted, 0.05) <= y && y <= quantile(sorted, 0.95)};
}

Prediction judge_gaussian(double mean, double sd, double y) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  constexpr double upper_quantile = 1.6448536269514722;
  const double z = (y - mean) / sd;
  return {mean, sd * (z * std::erf(z / sqrt2) + inv_sqrtpi * (sqrt2 * std::exp(-z * z / 2) - 1)),
          std::abs(z) <= upper_quantile};
}

Matrix linearized(Matrix values, const Standardization& units) {
  for_each_entry(view_of(values),
                 [&](Index n, Index d) { values(n, d) = units.to_linearized(d, values(n, d)); });
  return values;
}

}  // namespace hsde
