#include "inference/course.hpp"

#include <algorithm>

#include "base/recover.hpp"
#include "inference/envelope.hpp"
#include "inference/optimizers.hpp"
#include "inference/posterior_metric.hpp"
#include "inference/process_updates.hpp"
#include "plan/defaults.hpp"

namespace hsde {
namespace {

constexpr std::int64_t most_refit_steps = 500;

Polynomial polynomial_of(const Plan& plan, const Model& model) {
  return {model.dim(), plan.model.polynomial()->degree, model.parameters, model.inputs()};
}

Features features_of(const Monomials& monomials) {
  return {monomials.size(), [&](const Vector& variables) {
            Vector values = Vector::Ones(monomials.size());
            for (Index m = 0; m < monomials.size(); ++m) {
              for (const Index k : monomials.factors(m)) values(m) *= variables(k);
            }
            return values;
          }};
}

// Each of these runs what is left of a stage, if the course has it, and returns false if it had to
// stop.

bool finish_on_likelihood(Course& course, Driver& driver) {
  const Problem& problem = course.training->problem;
  if (!problem.plan.train.finishes) return true;
  if (course.training->linear) {
    problem.model->uncertainty = draw_structure(*course.training);
    return true;
  }
  if (!LikelihoodFit::suits(problem)) return true;
  if (!course.likelihood) course.likelihood.emplace();
  return course.likelihood->run(problem, *settled_model(problem), driver);
}

bool search_equations(Course& course, Driver& driver) {
  const Problem& problem = course.training->problem;
  const Plan& plan = problem.plan;
  if (course.equations || !has_equations(plan)) return true;
  driver.checkpoint();
  const std::unique_ptr<Model> model = course.model();
  const Polynomial polynomial = polynomial_of(plan, *model);
  const auto error = error_in([&] {
    CoefficientLaw law;
    if (course.likelihood && course.likelihood->moves.size() > 0) {
      law = coefficient_law(*model, polynomial, course.likelihood->moves);
    } else {
      Information sums;
      StepLog log;
      const Features features = features_of(polynomial.monomials);
      if (!driver.run(*make_information_pass(*model, features, *problem.data, sums), log)) return;
      law = coefficient_law(*model, polynomial, sums, plan.model.is_sparse());
    }
    std::tie(course.equations, course.of_equations) =
        find_equations(plan, *model, std::move(law), problem.rows());
  });
  if (!error) return course.equations.has_value();
  if (plan.model.is_sparse() || error->failure() == Failure::io) throw Error(*error);
  driver.notify(fmt::format("The equations are left out. {}", error->what()));
  course.equations.emplace();
  return true;
}

bool finish_process(Course& course, Driver& driver) {
  const Problem& problem = course.training->problem;
  if (!course.conditioned.empty() || !problem.plan.model.has_process() ||
      course.training->step == 0 || !problem.model->drift->is_uncertain(problem.model->parameters))
    return true;
  driver.checkpoint();
  const std::unique_ptr<Model> model = course.model();
  bool finished = true;
  if (const auto error =
          error_in([&] { finished = condition_process(*model, *problem.data, driver); })) {
    if (error->failure() == Failure::io) throw Error(*error);
    driver.notify(fmt::format("The drift's bands take the states as known, and are too narrow. {}",
                              error->what()));
  }
  if (finished)
    course.conditioned.assign(model->parameters.values().begin(), model->parameters.values().end());
  return finished;
}

/// The most steps for a posterior on finer elements. After Adam they may take as long as it did.
std::int64_t steps_to_refine(const Training& training) {
  constexpr double adam_steps_a_step = 20;
  if (!training.adam) return most_refit_steps;
  const double passes = static_cast<double>(training.step) * training.problem.plan.train.batch;
  return std::min(static_cast<std::int64_t>(passes / adam_steps_a_step), most_refit_steps);
}

/// Whether elements of a higher degree are worth a try: at first, and while the last ones gained.
bool may_refine(const Course& course) {
  constexpr int highest_degree = 8;
  const Training& last = course.last();
  const Problem& problem = last.problem;
  const int degree = problem.plan.elements()->degree;
  constexpr std::int64_t fewest_steps = 20;  // in which the natural gradient converges
  const bool settled =
      last.adam ? steps_to_refine(*course.training) >= fewest_steps : last.converged == 1;
  if (!problem.plan.train.refines || !settled || degree + 2 > highest_degree) return false;
  if (degree == course.training->problem.plan.elements()->degree) return true;
  // In nats. A linear drift is exact; Gaussian marginals cost another more than this.
  const double negligible = problem.model->is_linear_gaussian()
                                ? 1e-4 * static_cast<double>(problem.trial_times.trials.size())
                                : 0.01 * static_cast<double>(problem.values);
  return problem.comm().any(!last.history.empty() &&
                            last.first_loss - last.history.back() > negligible);
}

bool refit_posterior(Course& course, Driver& driver) {
  const Plan& plan = course.training->problem.plan;
  if (plan.elements() == nullptr) return true;
  if (!course.refit && (course.likelihood || (course.equations && plan.model.is_sparse())))
    course.refit = course.start_refit(plan.elements()->degree);
  while (!course.refit || course.refit->run(driver, "posterior")) {
    std::unique_ptr<Training> finer;
    const auto start_finer = [&] {
      finer = course.start_refit(course.last().problem.plan.elements()->degree + 2);
    };
    // Finer elements may not fit in memory, and are too slow without the natural gradient.
    if (!may_refine(course) || error_in(start_finer) ||
        !PosteriorMetric::suits(finer->problem, finer->samples, 3))
      return true;
    if (course.refit) course.replaced_seconds += course.refit->seconds;
    course.refit = std::move(finer);
  }
  return false;
}

}  // namespace

bool Course::run(Driver& driver) {
  const bool finished = training->run(driver) && finish_on_likelihood(*this, driver) &&
                        finish_process(*this, driver) && search_equations(*this, driver) &&
                        refit_posterior(*this, driver);
  driver.checkpoint();
  return finished;
}

std::unique_ptr<Model> settled_model(const Problem& problem) {
  std::unique_ptr<Model> model = problem.plan.make_model();
  model->parameters = problem.model->parameters;
  model->uncertainty = problem.model->uncertainty;
  if (problem.plan.recipe.inferred || problem.plan.train.regresses || !problem.posterior)
    return model;  // it is final already
  model->drift->confine(model->parameters, envelope_of(problem));
  if (model->drift->is_uncertain(model->parameters))
    model->uncertainty.of = Uncertainty::Of::weights;
  return model;
}

std::unique_ptr<Model> Course::model() const {
  const Plan& plan = training->problem.plan;
  std::unique_ptr<Model> model = settled_model(training->problem);
  const bool pruned = equations && plan.model.is_sparse();
  if (of_equations.of != Uncertainty::Of::nothing) model->uncertainty = of_equations;
  if (likelihood) likelihood->impose(*model);
  std::ranges::copy(conditioned, model->parameters.values().begin());
  if (pruned) {
    impose(*equations, polynomial_of(plan, *model), *model);
    model->uncertainty = of_equations;
  }
  return model;
}

std::unique_ptr<Training> Course::start_refit(int degree) const {
  Recipe recipe = training->recipe();
  recipe.inferred = true;
  TrainOptions& train = recipe.deck.train;
  train.steps = std::min(train.steps.value_or(most_refit_steps), most_refit_steps);
  train.schedule = "cosine";
  train.kl_warmup = 0;
  train.samples = 1 + (*train.samples - 1) * degree / *recipe.deck.posterior.degree;
  if (training->adam && degree > *recipe.deck.posterior.degree) {
    train = {};
    train.optimizer = "natural";
    train.seed = training->problem.plan.train.seed;
    train.steps = steps_to_refine(*training);
    train.samples = fixed_times(recipe.deck.model, degree);
  }
  recipe.deck.posterior.degree = degree;
  auto next = std::make_unique<Training>(*training->problem.data, Plan(recipe));
  next->problem.model->parameters.copy_blocks(model()->parameters);
  next->add_times_for_spikes();
  elevate(last().problem, next->problem);
  return next;
}

std::pair<Estimate, bool> infer_nelbo(const Dataset& data, const Options& options,
                                      const Model& model, const Notify& notify) {
  Course course{start_training(data, propose_inference(data, options, model), &model)};
  Driver unwatched(data.comm());
  static_cast<void>(course.run(unwatched));
  const Training& last = course.last();
  const Estimate nelbo = estimate_nelbo(last.problem, *last.problem.model);
  last.review_fixed_times(nelbo, notify);
  return {nelbo, course.training->converged == 1 || last.adam || last.step == 0};
}

}  // namespace hsde
