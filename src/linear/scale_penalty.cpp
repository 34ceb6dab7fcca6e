#include "linear/scale_penalty.hpp"

#include <cmath>

#include "linear/discretizer.hpp"

namespace hsde {

// State k moves by the mean square v = Q_kk + E[(change without noise)^2] / 2 + (response to each
// input)^2.
double scale_penalty(const LinearSystem& system, const std::vector<Index>& states, double horizon,
                     bool learned, LinearSystem& gradient) {
  constexpr double free_square = 2, stiffness = 2;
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
    Vector moved = -Vector::Unit(dim, k);  // row k of F - I
    for (Index j = 0; j < dim; ++j) moved(j) += map.matrix(k, j);
    const Vector spread =
        learned ? Vector(system.initial_covariance.lazyProduct(moved)) : Vector::Zero(dim);
    const double change = map.response(k, 0) + moved.dot(mean);
    double square = map.noise(k, k) + (change * change + moved.dot(spread)) / 2;
    for (Index i = 1; i < drive.size(); ++i) square += map.response(k, i) * map.response(k, i);
    if (square <= free_square) continue;

    const double excess = std::log(square / free_square), slope = 2 * stiffness * excess / square;
    penalty += stiffness * excess * excess;
    by_map.noise(k, k) = slope;
    by_map.response(k, 0) = slope * change;
    for (Index i = 1; i < drive.size(); ++i) by_map.response(k, i) = 2 * slope * map.response(k, i);
    for (Index j = 0; j < dim; ++j) by_map.matrix(k, j) = slope * (change * mean(j) + spread(j));
    gradient.initial_mean += slope * change * moved;
    if (learned) gradient.initial_covariance += slope / 2 * moved.lazyProduct(moved.transpose());
  }
  if (penalty == 0) return 0;
  discretizer.pull_back(by_map);
  discretizer.add_gradient(gradient);
  return penalty;
}

}  // namespace hsde
