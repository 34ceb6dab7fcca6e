#include "inference/training.hpp"

#include <cmath>

#include "inference/adam.hpp"
#include "inference/lbfgs.hpp"
#include "inference/natural_gradient.hpp"

namespace hsde {

Shard::Shard(const Problem& problem)
    : shared(problem.comm(), problem.comm().local_range(problem.model->parameters.size()).size()),
      points(problem.comm(), problem.points->owned().size()) {}

TrainingState::TrainingState(const Problem& problem) {
  if (problem.options.train.optimizer == "adam") adam.emplace(problem);
}

bool Training::run() {
  clock = MPI_Wtime();
  const bool finished = state.adam                        ? train_by_adam(*this)
                        : suits_natural_gradient(problem) ? train_by_natural_gradient(*this)
                                                          : train_by_lbfgs(*this);
  problem.points->update_ghosts();
  return finished;
}

void Training::record(double loss) {
  const double now = MPI_Wtime();
  state.seconds += now - std::exchange(clock, now);
  ++state.step;
  if (problem.comm().is_root()) state.history.insert(state.history.end(), {state.seconds, loss});
  supervisor.report(loss);
}

void Training::set_first_loss(double loss) {
  if (!(std::abs(loss) < 1e100)) {
    fail(Failure::numerical,
         "The loss is {} at the starting values. Check the deck's given values against the scale "
         "of the data: a noise or diffusion that is far too small, or a drift far too large.",
         loss);
  }
  state.first_loss = loss;
}

Index samples_per_step(const Problem& problem) {
  const TrainOptions& train = problem.options.train;
  return std::llround(train.batch * static_cast<double>(problem.segments() * *train.samples));
}

}  // namespace hsde
