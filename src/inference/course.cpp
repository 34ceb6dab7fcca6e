#include "inference/course.hpp"

#include <cmath>

#include "base/recover.hpp"
#include "inference/envelope.hpp"
#include "inference/overview.hpp"

namespace hsde {
namespace {

bool is_sparse(const Plan& plan) {
  return plan.model.polynomial() != nullptr && plan.model.polynomial()->sparse;
}

Polynomial polynomial_of(const Plan& plan, const Model& model) {
  return {model.dim(), plan.model.polynomial()->degree, model.parameters, model.inputs()};
}

/// None if it had to stop.
std::optional<Equations> search_equations(const Problem& problem, const Model& model,
                                          Driver& driver) {
  const Polynomial polynomial = polynomial_of(problem.plan, model);
  Information information;
  StepLog log;
  std::optional<Equations> equations;
  const auto error = error_in([&] {
    if (!driver.run(*make_information_pass(model, polynomial, *problem.data, information), log))
      return;
    equations = find_equations(problem.plan, model, information, problem.rows());
  });
  if (!error) return equations;
  if (is_sparse(problem.plan) || error->failure() == Failure::io) throw Error(*error);
  driver.notify(fmt::format("The equations are left out. {}", error->what()));
  return Equations{};
}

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

Summary summarize(const Training& training, const Model& model, bool finished,
                  const Estimate& nelbo) {
  const Problem& problem = training.problem;
  Summary summary;
  summary.finished = finished;
  if (!training.adam || !problem.plan.train.steps) summary.converged = training.converged == 1;
  if (problem.plan.train.steps == 0) summary.converged.reset();
  summary.steps = training.step;
  summary.skipped_steps = training.skipped;
  summary.ranks = problem.comm().size();
  summary.trials = std::ssize(problem.trial_times.trials);
  summary.channels = problem.data->channels();
  summary.observations = problem.rows();
  summary.seconds = problem.comm().max(training.seconds);
  if (summary.steps > 0)
    summary.ms_per_step = 1e3 * summary.seconds / static_cast<double>(summary.steps);
  summary.samples_per_step = training.samples_per_step();
  summary.noise = model.likelihood->noise(model.parameters, model.units);
  summary.diffusion = model.diffusion.sd(model.parameters, model.units);
  summary.nelbo = nelbo.value;
  summary.nelbo_se = nelbo.se;
  return summary;
}

}  // namespace

bool Course::run(Driver& driver) {
  const Plan& plan = training->problem.plan;
  bool finished = training->run(driver);
  if (finished && !equations && has_equations(plan)) {
    driver.checkpoint();
    equations =
        search_equations(training->problem, *settled_model(training->problem, equations), driver);
    finished = equations.has_value();
  }
  if (finished && equations && is_sparse(plan) && plan.elements() != nullptr) {
    driver.notify("Refitting the posterior to the terms that are kept.");
    if (!refit) start_refit();
    finished = refit->run(driver, "refit");
  }
  driver.checkpoint();
  return finished;
}

std::unique_ptr<Model> settled_model(const Problem& problem,
                                     const std::optional<Equations>& equations) {
  std::unique_ptr<Model> model = problem.plan.make_model();
  model->parameters = problem.model->parameters;
  // The model of an inference is final already.
  if (!problem.plan.recipe.inferred && problem.posterior)
    model->drift->confine(model->parameters, envelope_of(problem));
  if (equations && is_sparse(problem.plan))
    impose(*equations, polynomial_of(problem.plan, *model), *model);
  return model;
}

void Course::start_refit() {
  constexpr std::int64_t most_steps = 500;
  Recipe recipe = training->recipe();
  recipe.inferred = true;
  TrainOptions& train = recipe.deck.train;
  train.steps = std::min(train.steps.value_or(most_steps), most_steps);
  train.schedule = "cosine";
  train.kl_warmup = 0;
  refit = std::make_unique<Training>(*training->problem.data, Plan(recipe));
  refit->problem.model->parameters.copy_blocks(
      settled_model(training->problem, equations)->parameters);
  refit->problem.set_points(training->problem.copy_points());
}

Fitted Course::conclude(Driver& driver, bool finished) const {
  const Problem& last = (refit ? refit : training)->problem;
  const auto estimate = [&](const Problem& problem, const Model& model) {
    return estimate_nelbo(problem, model, [&] { return driver.must_hurry(); });
  };
  const std::shared_ptr<const Model> model = settled_model(training->problem, equations);
  const Estimate nelbo = finished ? estimate(last, *model) : estimate_nelbo_quickly(last, *model);
  Summary summary = summarize(*training, *model, finished, nelbo);
  summary.model = choice.model.empty() ? describe_model(last.plan.model) : choice.model;
  summary.candidates = choice.candidates;
  summary.seconds += last.comm().max(choice.seconds);
  if (finished) {
    check_outcome(*training, nelbo);
    if (!training->linear) review_fit(*model, *last.data, driver.notify);
    // The last loss is of the model before any term was dropped.
    const bool pruned = equations && is_sparse(last.plan) && !training->adam;
    const bool spoiled = training->review_fixed_times(
        pruned ? estimate(training->problem, *settled_model(training->problem)) : nelbo,
        driver.notify);
    if (!spoiled && summary.converged == false) {
      driver.notify(
          fmt::format("The fit has not converged: the loss was still falling. To go on, resume "
                      "it with train.steps above {}.",
                      summary.steps));
    }
  }
  return {Plan(training->recipe()),
          model,
          id_of(*model),
          last.data->on(nullptr),
          last.comm().rank(),
          last.comm().size(),
          last.copy_points(),
          std::move(summary),
          training->history,
          equations.value_or(Equations{})};
}

std::pair<Estimate, bool> infer_nelbo(const Dataset& data, const Options& options,
                                      const Model& model, const Notify& notify) {
  const auto training = start_training(data, propose_inference(data, options, model), &model);
  Driver unwatched(data.comm());
  static_cast<void>(training->run(unwatched));
  const Estimate nelbo = estimate_nelbo(training->problem, *training->problem.model);
  training->review_fixed_times(nelbo, notify);
  return {nelbo, training->converged != 0 || training->adam || training->step == 0};
}

}  // namespace hsde
