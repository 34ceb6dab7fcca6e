#include "inference/driver.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace hsde {

Driver::Driver(const Communicator& comm, Callbacks callbacks, std::optional<double> max_seconds)
    : notify(comm.root_only(callbacks.notice)),
      comm_(&comm),
      callbacks_(std::move(callbacks)),
      max_seconds_(max_seconds) {}

void Driver::keep_checkpoints(std::function<void()> write, double every_seconds, double bytes) {
  constexpr double slow_disk = 2e8;  // bytes a second
  write_ = std::move(write);
  every_seconds_ = every_seconds;
  checkpoint_seconds_ = 0.05 + bytes / slow_disk;
  last_checkpoint_ = MPI_Wtime();
}

void Driver::checkpoint() {
  if (!write_) return;
  const double before = MPI_Wtime();
  timers.time(Phase::io, write_);
  last_checkpoint_ = MPI_Wtime();
  checkpoint_seconds_ = last_checkpoint_ - before;
}

bool Driver::must_stop(double reserve) const {
  if (callbacks_.stop_requested && callbacks_.stop_requested()) return true;
  if (!max_seconds_) return false;
  const double slack = std::min(*max_seconds_ / 4, 2.0);  // for a busy disk or processor
  return MPI_Wtime() - start_ + reserve + slack >= *max_seconds_;
}

bool Driver::run(Stage& stage, StepLog& log, const std::string& name) {
  double clock = MPI_Wtime();
  for (double step_seconds = 0; !stage.finished();) {
    const double reserve = stage.steps_to_stop() * std::max(step_seconds, mean_step_seconds_) +
                           3 * checkpoint_seconds_;
    Requests requests{clock - last_checkpoint_ >= every_seconds_, must_stop(reserve)};
    if (!stage.prepare(requests)) {
      std::array wishes{requests.checkpoint ? 1.0 : 0.0, requests.stop ? 1.0 : 0.0};
      comm_->reduce(wishes);
      requests = {wishes[0] > 0, wishes[1] > 0};
    }
    if (requests.stop) return false;
    if (requests.checkpoint) checkpoint();

    std::optional<double> loss;
    try {
      loss = stage.step();
    } catch (const Diverged&) {
      checkpoint();
      throw;
    }
    const double before = std::exchange(clock, MPI_Wtime());
    log.seconds += clock - before;
    step_seconds = clock - before - (requests.checkpoint ? checkpoint_seconds_ : 0);
    if (!loss) continue;
    mean_step_seconds_ = log.seconds / static_cast<double>(++log.step);
    if (!comm_->is_root()) continue;
    log.history.insert(log.history.end(), {log.seconds, *loss});
    if (callbacks_.progress)
      callbacks_.progress({stage.progress(log.step), stage.last_step(), log.seconds, *loss, name,
                           stage.ends_early()});
  }
  return true;
}

}  // namespace hsde
