#include "inference/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "filter/row_review.hpp"
#include "inference/mechanism/mechanism_loss.hpp"
#include "linear/distributed_likelihood.hpp"
#include "linear/model_system.hpp"
#include "objective/objective.hpp"

namespace hsde {
namespace {

/// As many draws as a few seconds of one core allow, but at least a time for each row.
Effort affordable_effort(const Problem& problem, const Model& model, const PathSettings& settings) {
  constexpr double budget = 2e10;             // multiplications
  if (problem.plan.simulated() != nullptr) {  // a path stands for a time
    const double pass = problem.simulated_steps() *
                        static_cast<double>(problem.segments() * model.parameters.size());
    return {8, static_cast<Index>(std::clamp(budget / pass / 8, 1.0, 256.0))};
  }
  const auto dim = static_cast<double>(model.dim());
  const auto columns =
      static_cast<double>(settings.scoring.size()) +
      static_cast<double>(settings.coefficients.size()) * std::pow(dim + 1, settings.degree);
  const double sample =
      1e3 + 20 * std::pow(dim, 3) + 4 * columns * static_cast<double>(model.parameters.size());
  const auto affordable = static_cast<Index>(budget / sample) / problem.segments();
  const Index least = (problem.rows() + problem.segments() / 2) / problem.segments();
  // With no states to draw, all the error is in the times, and it falls as their count to the 1.5.
  const Index most = model.is_linear() ? 512 : 32;
  const Index times = std::max({Index{1}, least, std::min(affordable / 16, most)});
  return {std::clamp<Index>(affordable / times, 8, 16), times};
}

}  // namespace

Estimate estimate_nelbo(const Problem& problem, const Model& model, const PathSettings& settings,
                        Effort effort, const std::function<bool()>& hurry) {
  std::unique_ptr<Objective> objective;
  problem.comm().together([&] {
    objective = make_objective(model, *problem.posterior, problem.partition, settings,
                               Precision::double_precision);
  });
  const Entries points = problem.points->entries();
  const Range all{0, std::ssize(problem.partition.mesh.segments)};
  if (problem.plan.elements() != nullptr) {
    objective->grade_times(points, std::span(&all, 1));
  }
  const TimeRule times = TimeRule::stratified(effort.times);
  Numbers replicates;
  for (Index n = 0; n < effort.replicates; ++n) {
    if (n >= 2 && hurry && problem.comm().any(hurry())) break;
    const Pass pass{std::span(&all, 1), &times, problem.plan.train.seed, first_report_step + n};
    replicates.push_back(objective->evaluate(pass, points, nullptr));
  }
  problem.comm().reduce(replicates);
  return mean_of(replicates);
}

Estimate mean_of(std::span<const double> replicates) {
  const auto count = static_cast<double>(replicates.size());
  const double mean = std::accumulate(replicates.begin(), replicates.end(), 0.0) / count;
  double squares = 0;
  for (const double value : replicates) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / (count - 1) / count)};
}

Estimate estimate_nelbo(const Problem& problem, const Model& model,
                        const std::function<bool()>& hurry) {
  if (model.mechanism) return {mechanism_losses(model, *problem.data).sum(), 0};
  if (model.is_exact) {
    if (needs_stand_ins(model, *problem.data))
      return {review_rows(model, *problem.data).fitted_loss, 0};
    DistributedLikelihood likelihood(*problem.data, model.units);
    return {likelihood.evaluate(system_of(model), nullptr) + likelihood.unit_loss(), 0};
  }
  const auto settings = PathSettings::for_reporting(problem.plan.correction, model);
  return estimate_nelbo(problem, model, settings, affordable_effort(problem, model, settings),
                        hurry);
}

Estimate estimate_nelbo_quickly(const Problem& problem, const Model& model) {
  if (!problem.posterior) return estimate_nelbo(problem, model);
  return estimate_nelbo(problem, model,
                        PathSettings::for_training(problem.plan.correction, model, false), {3, 1});
}

}  // namespace hsde
