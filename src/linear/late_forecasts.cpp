#include "linear/late_forecasts.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "linear/kalman_sweep.hpp"

namespace hsde {
namespace {

constexpr Index most_late_origins = 64, longest_late_lead = 12;

double pinball_of_normal(double error, double spread) {
  constexpr double tail = 0.05, quantile = 1.6448536;
  const auto loss = [](double miss, double level) { return miss * (miss > 0 ? level : level - 1); };
  return (loss(error + quantile * spread, tail) + loss(error, 0.5) +
          loss(error - quantile * spread, 1 - tail)) /
         3;
}

}  // namespace

std::vector<LateForecasts::Leg> LateForecasts::legs_of(std::span<const TrialRows> trials) {
  const Index used = std::min(std::ssize(trials), most_late_origins);
  std::vector<Leg> legs;
  for (Index i = 0; i < used; ++i) {
    const TrialRows& trial = trials[i * std::ssize(trials) / used];
    if (trial.fitted < 2) continue;
    const Index first = trial.fitted * 3 / 4;
    const Index late = trial.fitted - first;
    const Index origins = std::min(late, most_late_origins / used);
    const Index leads = std::clamp<Index>(trial.fitted / 12, 2, longest_late_lead);
    for (Index n = 0, seen = 0; n < origins; ++n) {
      const Index origin = first + n * late / origins;
      legs.push_back({&trial, {std::exchange(seen, origin), origin}});
      for (Index row = origin; row + 1 < std::min(origin + leads, trial.fitted); ++row) {
        legs.push_back({&trial, {row, row + 1}, true});
      }
    }
  }
  return legs;
}

Schedule LateForecasts::schedule_of(const std::vector<Leg>& legs, Index inputs) {
  const Matrix blank = Matrix::Constant(1, legs.empty() ? 0 : legs[0].trial->values.cols(), NAN);
  std::vector<Stretch> stretches;
  stretches.reserve(legs.size());
  for (const auto& [trial, rows, blind] : legs) {
    stretches.push_back(
        {std::span(trial->time).subspan(rows.begin, rows.size() + 1),
         blind ? view_of(blank) : view_of(trial->values).middle_rows(rows.begin, rows.size()),
         trial->forcing, rows.begin == 0});
  }
  return {stretches, inputs};
}

LateForecasts::LateForecasts(std::span<const TrialRows> trials, Index inputs)
    : legs_(legs_of(trials)), schedule_(schedule_of(legs_, inputs)) {}

LateForecasts::Scores LateForecasts::score(const LinearSystem& system) const {
  if (legs_.empty()) return {};
  KalmanSweep sweep(schedule_, system.drift.rows(), system.readout.rows());
  if (!sweep.prepare(system)) return {};
  double pinball = 0, errors = 0, count = 0, first_leads = 0;
  Gaussian origin, state;
  for (std::size_t i = 0; i < legs_.size(); ++i) {
    const auto& [trial, rows, blind] = legs_[i];
    if (rows.begin == 0) origin = {system.initial_mean, system.initial_covariance};
    if (!std::isfinite(sweep.filter(schedule_.cohorts[i], blind ? state : origin))) return {};
    state = sweep.prediction();
    if (!blind) origin = state;
    const Matrix seen = product(system.readout, state.covariance);
    for (Index d = 0; d < seen.rows(); ++d) {
      const double value = trial->values(rows.end, d);
      if (!std::isfinite(value)) continue;
      const double error = value - system.readout.row(d).dot(state.mean) - system.readout_offset(d);
      const double spread =
          std::sqrt(std::max(seen.row(d).dot(system.readout.row(d)), 0.0) + system.noise(d, d));
      pinball += pinball_of_normal(error, spread);
      errors += std::abs(error) / spread;
      ++count;
      if (!blind) ++first_leads;
    }
  }
  if (count == 0) return {};
  // Later leads see the same values again.
  constexpr double half_pi = std::numbers::pi / 2;
  return {pinball / count, errors / count * std::sqrt(half_pi),
          std::sqrt((half_pi - 1) / first_leads)};
}

}  // namespace hsde
