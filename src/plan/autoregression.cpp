#include "plan/autoregression.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/dense.hpp"

namespace hsde {
namespace {

constexpr Index highest_order = 56;  // holds a year of weeks

/// `errors` are of the last values of each of `trials`.
double dependence_of(const std::vector<Vector>& errors, const std::vector<Numbers>& trials) {
  Numbers sizes;
  Numbers levels;
  for (std::size_t n = 0; n < trials.size(); ++n) {
    const Index count = std::min(errors[n].size(), std::ssize(trials[n]) - 1);
    for (Index back = 1; back <= count; ++back) {
      sizes.push_back(std::abs(errors[n](errors[n].size() - back)));
      levels.push_back(trials[n].end()[-back - 1]);
    }
  }
  if (sizes.empty()) return 0;
  const auto unit = [](const Numbers& x) {
    return Vector(as_vector(x).array() - as_vector(x).mean()).normalized();
  };
  return std::abs(unit(sizes).dot(unit(levels))) * std::sqrt(sizes.size());
}

}  // namespace

Autoregression::Autoregression(const std::vector<Numbers>& trials) {
  double count = 0;
  double sum = 0;
  for (const Numbers& trial : trials) {
    count += static_cast<double>(trial.size());
    sum += as_vector(trial).sum();
  }
  std::vector<Vector> forward;
  double squares = 0;
  for (const Numbers& trial : trials)
    squares += forward.emplace_back(as_vector(trial).array() - sum / count).squaredNorm();
  std::vector<Vector> backward = forward;
  std::vector<Vector> best = forward;
  double fit = loss = count / 2 * std::log(std::max(squares / std::max(count, 1.0), 1e-300));

  for (Index order = 1; order <= highest_order; ++order) {
    double cross = 0;
    double power = 0;
    double pairs = 0;
    for (std::size_t n = 0; n < trials.size(); ++n) {
      const Index left = std::max<Index>(forward[n].size() - 1, 0);
      forward[n] = Vector(forward[n].tail(left));
      backward[n].conservativeResize(left);
      cross += 2 * forward[n].dot(backward[n]);
      power += forward[n].squaredNorm() + backward[n].squaredNorm();
      pairs += static_cast<double>(left);
    }
    const auto terms = static_cast<double>(order);
    if (pairs < 4 * terms || !(power > 1e-24 * squares)) break;
    const double reflection = cross / power;
    for (std::size_t n = 0; n < trials.size(); ++n) {
      const Vector before = forward[n];
      forward[n] -= reflection * backward[n];
      backward[n] -= reflection * before;
    }
    fit += pairs / 2 * std::log(std::max(1 - reflection * reflection, 1e-12));
    if (const double score = fit + terms * count / (count - terms - 1); score < loss) {
      loss = score;
      best = forward;
    }
  }
  level_dependence = dependence_of(best, trials);
}

}  // namespace hsde
