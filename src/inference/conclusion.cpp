#include <cmath>

#include "base/recover.hpp"
#include "filter/row_review.hpp"
#include "inference/course.hpp"
#include "inference/mechanism/estimates.hpp"
#include "inference/overview.hpp"

// What a fit has come to: its summary, and the verdict on it.

namespace hsde {
namespace {

/// Training may end far above where it began without ever meeting a step that it must skip.
void check_outcome(const Training& state, const Estimate& nelbo) {
  const double allowance =
      100 * static_cast<double>(state.problem.values) + 10 * std::abs(state.first_loss);
  if (std::isfinite(nelbo.value) &&
      (state.step == 0 || nelbo.value < state.first_loss + allowance)) {
    return;
  }
  fail(Failure::numerical,
       "The fit diverged: the loss went from {:.4g} to {:.4g}. Lower train.learning_rate, and "
       "start again with --force.",
       state.first_loss, nelbo.value);
}

/// Whether the model's values are those of a fit on a filter's likelihood.
bool is_finished_by_filter(const Course& course) {
  return course.training->problem.posterior && course.likelihood &&
         !course.likelihood->starts.empty();
}

Summary summarize(const Course& course, const Model& model, bool finished, const Estimate& nelbo) {
  const Training& training = *course.training;
  const Problem& problem = training.problem;
  Summary summary;
  summary.finished = finished;
  if (!training.adam || !problem.plan.train.steps)
    summary.converged =
        is_finished_by_filter(course) ? course.likelihood->converged() : training.converged == 1;
  if (problem.plan.train.steps == 0 || problem.plan.train.regresses) summary.converged.reset();
  summary.steps = training.step;
  summary.skipped_steps = training.skipped;
  summary.ranks = problem.comm().size();
  summary.trials = std::ssize(problem.trial_times.trials);
  summary.channels = problem.data->channels();
  summary.observations = problem.rows();
  summary.seconds = problem.comm().max(training.seconds);
  if (summary.steps > 0)
    summary.ms_per_step = 1e3 * summary.seconds / static_cast<double>(summary.steps);
  summary.seconds += problem.comm().max(course.choice.seconds + course.replaced_seconds +
                                        (course.likelihood ? course.likelihood->seconds : 0) +
                                        (course.refit ? course.refit->seconds : 0));
  summary.samples_per_step = training.samples_per_step();
  if (!model.mechanism) {
    summary.noise = model.likelihood->noise(model.parameters, model.units);
    summary.diffusion = model.diffusion.sd(model.parameters, model.units);
  }
  summary.nelbo = nelbo.value;
  summary.nelbo_se = nelbo.se;
  summary.model = course.choice.model.empty() ? describe_model(problem.plan) : course.choice.model;
  if (is_finished_by_filter(course)) {
    summary.model += fmt::format(", finished on the {} filter's likelihood",
                                 course.likelihood->used_particles() ? "particle" : "Gaussian");
  }
  if (model.mechanism && model.mechanism->system->has_network)
    summary.model += model.parameters[model.mechanism->gate](0) > 0 ? ", and a network beside them"
                                                                    : "; a network did not help";
  summary.candidates = course.choice.candidates;
  return summary;
}

}  // namespace

Fitted Course::conclude(Driver& driver, bool finished) const {
  const Problem& problem = last().problem;
  const std::shared_ptr<const Model> values = model();
  const Estimate nelbo = finished
                             ? estimate_nelbo(problem, *values, [&] { return driver.must_hurry(); })
                             : estimate_nelbo_quickly(problem, *values);
  Summary summary = summarize(*this, *values, finished, nelbo);
  if (finished) {
    if (!is_finished_by_filter(*this)) check_outcome(*training, nelbo);
    if (values->mechanism) {
      review_estimates(*values, driver.notify);
    } else if (!training->linear) {
      review_fit(*values, *problem.data, driver.notify);
    }
    if (problem.plan.model.has_heavy_tails()) {
      const Dataset& data = *problem.data;
      error_in([&] { mention_outliers(review_rows(*values, data), *values, data, driver.notify); });
    }
    // Without a refit, the last loss of a sparse drift is from before any term was dropped.
    const bool spoiled = (refit || !problem.plan.model.is_sparse()) &&
                         last().review_fixed_times(nelbo, driver.notify);
    if (!spoiled && summary.converged == false) {
      driver.notify("The fit has not converged: " +
                    (is_finished_by_filter(*this)
                         ? "the likelihood has no optimum that could be found. Give the deck other "
                           "starting values, or fix what the data cannot tell."
                         : training->advice()));
    }
  }
  Recipe recipe = training->recipe();
  if (refit) recipe.refined_degree = problem.plan.elements()->degree;
  return {Plan(recipe),          values,
          id_of(*values),        problem.data->on(nullptr),
          problem.comm().rank(), problem.comm().size(),
          problem.copy_points(), std::move(summary),
          training->history,     equations.value_or(Equations{}),
          choice.rivals};
}

}  // namespace hsde
