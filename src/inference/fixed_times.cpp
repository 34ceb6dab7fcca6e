#include "inference/fixed_times.hpp"

#include <algorithm>
#include <cmath>

namespace hsde {
namespace {

/// Beside the most precise row, which for counts is the one with the most exposure.
double least_doubling_time(const Problem& problem) {
  const Model& model = *problem.model;
  const std::optional<CountScale> counts = model.likelihood->counts(model.parameters);
  if (!counts || problem.trial_times.exposure.empty()) return model.doubling_time();
  return model.doubling_time() * counts->exposure / std::ranges::max(problem.trial_times.exposure);
}

}  // namespace

// Graded times are even in the logarithm of the distance from a row, down to the doubling time.
bool add_times_for_spikes(Problem& problem) {
  constexpr double times_an_e_fold = 0.6;  // for each degree; it leaves under 0.001 nat a row
  Options& options = problem.options;
  if (problem.samples_are_given || options.train.optimizer != "lbfgs" ||
      options.posterior.kind != "elements") {
    return false;
  }
  const double e_folds = -std::log(std::fmin(std::fmax(least_doubling_time(problem), 1e-12), 1));
  const int needed =
      1 + static_cast<int>(std::ceil(times_an_e_fold * *options.posterior.degree * e_folds));
  if (needed <= *options.train.samples) return false;
  options.train.samples = needed;
  return true;
}

bool review_fixed_times(const Problem& problem, const TrainingState& state, const Estimate& nelbo,
                        const Notify& notify) {
  if (state.adam || state.history.empty()) return false;
  const double gap = nelbo.value - state.history.back();
  if (gap < 1 + 0.1 * static_cast<double>(problem.values) + 4 * nelbo.se) return false;
  notify(fmt::format(
      "The nELBO is {:.3g} nats above the last loss, so that loss was too coarse to train on. "
      R"(Start again with train.samples above {}, or with train.optimizer = "adam".)",
      gap, *problem.options.train.samples));
  return true;
}

}  // namespace hsde
