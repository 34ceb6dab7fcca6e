#include "linear/scale_penalty.hpp"

#include <cmath>

#include "linear/discretizer.hpp"

namespace hsde {

// State k moves by the mean square v = Q_kk + (mean change)^2 / 2 + (response to each input)^2.
double scale_penalty(const LinearSystem& system, const std::vector<Index>& states, double horizon,
                     LinearSystem& gradient) {
  constexpr double free_square = 1.5, stiffness = 2;
  if (states.empty()) return 0;
  const Index dim = system.drift.rows();
  const DriveShape drive{system.input_matrix.cols()};
  Discretizer discretizer(dim, drive);
  if (!discretizer.prepare(system, horizon)) return HUGE_VAL;
  const GapMap& map = discretizer.over(horizon);
  const Vector& mean = system.initial_mean;
  GapMap by_map(dim, drive.size());
  double penalty = 0;
  for (const Index k : states) {
    double change = map.response(k, 0) - mean(k);
    for (Index j = 0; j < dim; ++j) change += map.matrix(k, j) * mean(j);
    double square = map.noise(k, k) + change * change / 2;
    for (Index i = 1; i < drive.size(); ++i) square += map.response(k, i) * map.response(k, i);
    if (square <= free_square) continue;

    const double excess = std::log(square / free_square), slope = 2 * stiffness * excess / square;
    penalty += stiffness * excess * excess;
    by_map.noise(k, k) = slope;
    by_map.response(k, 0) = slope * change;
    for (Index i = 1; i < drive.size(); ++i) by_map.response(k, i) = 2 * slope * map.response(k, i);
    for (Index j = 0; j < dim; ++j) {
      by_map.matrix(k, j) = slope * change * mean(j);
      gradient.initial_mean(j) += slope * change * (map.matrix(k, j) - (j == k ? 1 : 0));
    }
  }
  if (penalty == 0) return 0;
  discretizer.pull_back(by_map);
  discretizer.add_gradient(gradient);
  return penalty;
}

}  // namespace hsde
