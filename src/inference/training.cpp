#include "inference/training.hpp"

#include <algorithm>
#include <cmath>

#include "inference/optimizers.hpp"
#include "inference/posterior_metric.hpp"

namespace hsde {
namespace {

/// Beside the most precise row, which for counts is the one with the most exposure.
double least_doubling_time(const Problem& problem) {
  const Model& model = *problem.model;
  const std::optional<CountScale> counts = model.likelihood->counts(model.parameters);
  if (!counts || problem.trial_times.exposure.empty()) return model.doubling_time();
  return model.doubling_time() * counts->exposure / std::ranges::max(problem.trial_times.exposure);
}

bool learns_naturally(const Training& training) {
  constexpr Index most_entries = 2000;
  constexpr Index widest_layer = 31;  // see ModelKernels::take_lane_gradients
  const Problem& problem = training.problem;
  const auto is_narrow = [](const Parameters::Block& block) {
    return std::min(block.slot.rows, block.slot.cols) <= widest_layer;
  };
  return problem.plan.train.deterministic()->natural && !problem.model->diffusion.varies() &&
         std::ssize(problem.model->free_entries()) <= most_entries &&
         std::ranges::all_of(problem.model->parameters.blocks(), is_narrow) &&
         PosteriorMetric::suits(problem, training.samples, NaturalState::vectors - lbfgs_vectors);
}

}  // namespace

Shard::Shard(const Problem& problem)
    : shared(problem.comm(), problem.comm().local_range(problem.model->parameters.size()).size()),
      points(problem.comm(), problem.points->owned().size()) {}

Training::Training(const Dataset& data, Plan plan)
    : problem(data, std::move(plan)), samples(problem.plan.train.samples) {
  if (problem.posterior && problem.plan.train.adam() != nullptr) adam.emplace(problem);
}

std::unique_ptr<Training> start_training(const Dataset& data, const Proposal& proposal,
                                         const Model* fitted) {
  auto training = std::make_unique<Training>(data, proposal.plan);
  training->problem.start(proposal, fitted);
  training->add_times_for_spikes();
  return training;
}

bool Training::run(Driver& driver, const std::string& name) {
  const auto is_open = [&] { return adam || (converged == 0 && step < *problem.plan.train.steps); };
  if (!problem.posterior) {
    if (problem.model->parameters.learned_count() == 0) converged = 1;
    return !is_open() || driver.run(*make_exact_fit(*this), *this, name);
  }
  const auto run_stage = [&](auto* make) {
    return !is_open() || driver.run(*make(*this, driver), *this, name);
  };
  bool finished = true;
  if (adam) {
    finished = run_stage(make_adam);
  } else if (problem.model->parameters.learned_count() == 0) {
    if (PosteriorMetric::suits(problem, samples, 3)) finished = run_stage(make_natural_gradient);
    finished = finished && run_stage(make_lbfgs);  // where those steps stall
  } else {
    finished = run_stage(learns_naturally(*this) ? make_natural_learning : make_lbfgs);
  }
  problem.points->update_ghosts();
  return finished;
}

void Training::set_first_loss(double loss) {
  if (!(std::abs(loss) < 1e100)) {
    fail(Failure::numerical,
         "The loss is {} at the starting values. Check the deck's given values against the scale "
         "of the data: a noise or diffusion that is far too small, or a drift far too large.",
         loss);
  }
  first_loss = loss;
}

// Graded times are even in the logarithm of the distance from a row, down to the doubling time.
bool Training::add_times_for_spikes() {
  constexpr double times_an_e_fold = 0.6;  // for each degree; it leaves under 0.001 nat a row
  const DeterministicSpec* const spec = problem.plan.train.deterministic();
  const ElementSpec* const elements = problem.plan.elements();
  if (spec == nullptr || !spec->adds_samples || elements == nullptr) return false;
  const double e_folds = -std::log(std::fmin(std::fmax(least_doubling_time(problem), 1e-12), 1));
  const int needed = 1 + static_cast<int>(std::ceil(times_an_e_fold * elements->degree * e_folds));
  return std::exchange(samples, std::max(samples, needed)) < needed;
}

bool Training::review_fixed_times(const Estimate& nelbo, const Notify& notify) const {
  if (adam || !problem.posterior || problem.plan.train.regresses || history.empty()) return false;
  const double gap = nelbo.value - history.back();
  if (gap < 1 + 0.1 * static_cast<double>(problem.values) + 4 * nelbo.se) return false;
  notify(fmt::format(
      "The nELBO is {:.3g} nats above the last loss, so that loss was too coarse to train on. "
      R"(Start again with train.samples above {}, or with train.optimizer = "adam".)",
      gap, samples));
  return true;
}

std::string Training::advice() const {
  if (converged == stuck) {
    return R"(no step lowers the loss, though its gradient is not yet zero. Start again from )"
           R"(other values in the deck, or with train.optimizer = "adam".)";
  }
  const std::string go_on = fmt::format("resume it with train.steps above {}", step);
  return adam ? fmt::format(
                    "the loss had not levelled off. If it was falling, {}; if it was "
                    "rising, start again with a lower train.learning_rate.",
                    go_on)
              : fmt::format("the loss was still falling. To go on, {}.", go_on);
}

Index Training::samples_per_step() const {
  return std::llround(problem.plan.train.batch * static_cast<double>(problem.segments() * samples));
}

Recipe Training::recipe() const {
  Recipe now = problem.plan.recipe;
  if (problem.posterior) now.deck.train.samples = samples;
  return now;
}

}  // namespace hsde
