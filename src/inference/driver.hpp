#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>

#include "hsde/progress.hpp"
#include "parallel/timers.hpp"

namespace hsde {

/// What a rank asks of all ranks.
struct Requests {
  bool checkpoint = false;
  bool stop = false;
};

/// The steps that some stages have made.
struct StepLog {
  std::int64_t step = 0;
  double seconds = 0;
  Numbers history;  // [steps, 2]: seconds and loss; on the root only
};

/// A part of training: an optimiser, a search, a refit. It takes steps, and between two of them all
/// that it needs to go on is in a state that a checkpoint stores. Every call is collective.
class Stage {
 public:
  virtual ~Stage() = default;

  [[nodiscard]] virtual bool finished() const = 0;
  /// The step at which it expects to end.
  [[nodiscard]] virtual std::int64_t last_step() const = 0;
  /// Whether that is only a limit, which it should converge long before.
  [[nodiscard]] virtual bool ends_early() const { return false; }
  /// How far toward that it has come after `steps`, if its steps are of unequal work.
  [[nodiscard]] virtual std::int64_t progress(std::int64_t steps) const { return steps; }

  /// Does the part of a step that changes no state, as taking a gradient. If that needs an
  /// allreduce, it makes any rank's `requests` everyone's on the way, and returns true.
  virtual bool prepare(Requests& /*requests*/) { return false; }
  /// Returns the loss, if this counts as a step.
  virtual std::optional<double> step() = 0;

  /// What a stop costs, in steps: the next one, and an estimate of the nELBO.
  [[nodiscard]] virtual double steps_to_stop() const { return 6; }
};

/// Thrown by a stage that has gone back to its last good state, which is worth a checkpoint.
class Diverged : public Error {
 public:
  explicit Diverged(const std::string& message) : Error(Failure::numerical, message) {}
};

/// Runs every stage of a job, and owns its stopping, checkpoints, progress and history.
class Driver {
 public:
  /// The clock of `max_seconds` starts here.
  explicit Driver(const Communicator& comm, Callbacks callbacks = {},
                  std::optional<double> max_seconds = {});

  /// From now on, a checkpoint is a call of `write`. `bytes` is a guess at the size of the first.
  void keep_checkpoints(std::function<void()> write, double every_seconds, double bytes);
  /// Collective.
  void checkpoint();

  /// Steps until `stage` is finished, or returns false if it must stop first. `name` is for the
  /// progress line. Collective.
  [[nodiscard]] bool run(Stage& stage, StepLog& log, const std::string& name = "");

  /// Whether this rank wants to stop, so as to have time to write the results.
  [[nodiscard]] bool must_hurry() const { return must_stop(2 * checkpoint_seconds_); }

  const Notify notify;  // passes a remark to the caller, from the root only
  Timers timers;

 private:
  [[nodiscard]] bool must_stop(double reserve) const;

  const Communicator* comm_;
  Callbacks callbacks_;
  std::optional<double> max_seconds_;
  std::function<void()> write_;
  double start_ = MPI_Wtime(), last_checkpoint_ = start_;
  double every_seconds_ = HUGE_VAL;
  double checkpoint_seconds_ = 0;  // that the last one took, or a guess
  double mean_step_seconds_ = 0;   // of the last stage that counted any
};

}  // namespace hsde
