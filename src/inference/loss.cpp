#include "inference/loss.hpp"

#include <algorithm>

namespace hsde {

Loss::Loss(Problem& problem, bool deterministic, Timers& timers)
    : problem_(&problem),
      timers_(&timers),
      message_(header_size + problem.model->parameters.size()),
      points_gradient_(problem.make_points()) {
  problem.comm().together([&] {
    objective_ = make_objective(
        *problem.model, *problem.posterior, problem.partition,
        PathSettings::for_training(problem.plan.correction, *problem.model, deterministic),
        problem.plan.train.precision);
  });
}

double Loss::evaluate(const Pass& pass, double batch, Requests& requests) {
  const Parameters& parameters = problem_->model->parameters;
  const bool learning = parameters.learned_count() > 0;
  timers_->time(Phase::ghosts, [&] { problem_->points->update_ghosts(); });
  timers_->time(Phase::compute, [&] {
    std::fill(message_.begin(), message_.end(), 0);
    const Entries points_bar = points_gradient_.entries();
    const Gradient gradient{shared_gradient(), points_bar};
    message_[0] = objective_->evaluate(pass, problem_->points->entries(), &gradient);
    for (double& entry : message_) entry /= batch;
    if (learning && problem_->comm().is_root()) message_[0] += objective_->penalty(gradient.shared);
    parameters.zero_fixed(gradient.shared);
  });
  message_[1] = requests.checkpoint ? 1 : 0;
  message_[2] = requests.stop ? 1 : 0;
  timers_->time(Phase::ghosts, [&] { points_gradient_.begin_adding_ghosts(); });
  timers_->time(Phase::allreduce, [&] {
    problem_->comm().reduce(std::span(message_).first(learning ? message_.size() : header_size));
  });
  timers_->time(Phase::ghosts, [&] { points_gradient_.end_adding_ghosts(); });
  requests = {message_[1] > 0, message_[2] > 0};
  return message_[0];
}

void Loss::measure(const Pass& pass) {
  timers_->time(Phase::ghosts, [&] { problem_->points->update_ghosts(); });
  timers_->time(Phase::compute,
                [&] { objective_->evaluate(pass, problem_->points->entries(), nullptr); });
}

void Loss::grade_times(std::span<const Range> runs) {
  if (problem_->plan.elements() == nullptr) return;
  problem_->points->update_ghosts();
  objective_->grade_times(problem_->points->entries(), runs);
}

}  // namespace hsde
