#pragma once

#include "hsde/fit.hpp"
#include "store/resume.hpp"

namespace hsde {

/// One process's stay with a run: it starts or resumes, trains until it is done or must stop, and
/// writes the files. Every call is collective.
class Job {
 public:
  /// The clock of `run.max_seconds` starts here. The arguments must outlive the job.
  Job(const Communicator& comm, const RunOptions& run);

  /// Passes a remark to the caller, from the root only.
  [[nodiscard]] Notify notifier() const;

  /// Learns a model from `data`; or, given a `fitted` one, only the posterior.
  Fit run(const Dataset& data, const Options& given, const Model* fitted = nullptr);

 private:
  void claim_folder();
  [[nodiscard]] bool must_stop(double reserve) const;
  void checkpoint();
  [[nodiscard]] Supervisor supervisor();
  /// Writes the equations of a polynomial drift, and returns their text.
  [[nodiscard]] std::string settle_equations(Problem& problem) const;
  [[nodiscard]] Fit wrap_up(Training& training, bool finished);

  const Communicator* comm_;
  const RunOptions* run_;
  double start_;
  Timers timers_;
  Request request_;
  std::optional<OutputFolder> folder_;
  std::unique_ptr<Work> work_;
  double last_poll_ = 0, last_checkpoint_ = 0;
  double checkpoint_seconds_ = 0;  // that the last one took, or a guess
};

}  // namespace hsde
