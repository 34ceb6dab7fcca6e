#include "api/job.hpp"

#include <algorithm>
#include <cmath>

#include "api/infer.hpp"
#include "deck/deck.hpp"
#include "inference/envelope.hpp"
#include "inference/equations/table.hpp"
#include "inference/fixed_times.hpp"
#include "inference/overview.hpp"
#include "io/csv_output.hpp"
#include "io/shared_file.hpp"
#include "store/checkpoint.hpp"
#include "store/results.hpp"
#include "store/summary.hpp"

namespace hsde {
namespace {

Request request_of(const Dataset& data, const Options& given, const Model* fitted) {
  Request request{given, data.fingerprint(), fitted != nullptr};
  if (fitted != nullptr)
    request.fingerprint += checksum(std::as_bytes(fitted->parameters.values()));
  return request;
}

/// Training may end far above where it began without ever meeting a step that it must skip.
void check_outcome(const Problem& problem, const TrainingState& state, const Estimate& nelbo) {
  const double allowance =
      100 * static_cast<double>(problem.values) + 10 * std::abs(state.first_loss);
  if (std::isfinite(nelbo.value) &&
      (state.step == 0 || nelbo.value < state.first_loss + allowance)) {
    return;
  }
  fail(Failure::numerical,
       "The fit diverged: the loss went from {:.4g} to {:.4g}. Lower train.learning_rate, and "
       "start again with --force.",
       state.first_loss, nelbo.value);
}

}  // namespace

Job::Job(const Communicator& comm, const RunOptions& run)
    : comm_(&comm), run_(&run), start_(MPI_Wtime()) {}

Notify Job::notifier() const {
  if (comm_->is_root() && run_->callbacks.notice) return run_->callbacks.notice;
  return [](const std::string&) {};
}

Fit Job::run(const Dataset& data, const Options& given, const Model* fitted) {
  const Notify notify = notifier();
  request_ = request_of(data, given, fitted);
  if (!run_->out.empty() && run_->existing == RunOptions::Existing::resume) {
    folder_.emplace(*comm_, run_->out);
    if (std::optional<Fit> fit = finished_fit(*folder_, data, request_)) {
      notify(fmt::format("{} is already finished.", run_->out.string()));
      return *fit;
    }
    work_ = resume(*folder_, data, request_, notify);
    if (work_) notify(fmt::format("Resuming from step {}.", work_->state.step));
  }
  if (!work_) {
    work_ = std::make_unique<Work>(fitted != nullptr ? Problem::from_model(data, given, *fitted)
                                                     : Problem::from_data(data, given));
  }
  Problem& problem = *work_->problem;
  const std::string plan = describe_plan(problem);  // refuses a deck that could not be stored
  if (!run_->out.empty()) claim_folder();
  if (comm_->is_root() && run_->callbacks.plan) run_->callbacks.plan(plan);
  review_plan(problem, notify);

  const Supervisor watch = supervisor();
  Training training{problem, work_->state, watch, timers_};
  const bool finished = training.run();
  return wrap_up(training, finished);
}

void Job::claim_folder() {
  if (!folder_) folder_.emplace(*comm_, run_->out);
  if (run_->existing == RunOptions::Existing::refuse && folder_->holds_run()) {
    refuse(
        "{} already holds a run. Give --resume to go on, --force to start again, or another --out.",
        run_->out.string());
  }
  if (run_->existing == RunOptions::Existing::replace) folder_->remove_run();
  for (const auto name : {run_file::summary, run_file::equations, run_file::coefficients})
    folder_->remove(name);
  // A folder that is full, or that some rank does not see, shows now and not after the training.
  SharedFile(*comm_, *folder_ / run_file::checkpoint, 1).write({});
}

bool Job::must_stop(double reserve) const {
  if (run_->callbacks.stop_requested && run_->callbacks.stop_requested()) return true;
  if (!run_->max_seconds) return false;
  const double slack = std::min(*run_->max_seconds / 4, 2.0);  // for a busy disk or processor
  return MPI_Wtime() - start_ + reserve + slack >= *run_->max_seconds;
}

void Job::checkpoint() {
  if (!folder_) return;
  const double before = MPI_Wtime();
  timers_.time(Phase::io,
               [&] { write_checkpoint(*folder_, *work_->problem, request_, work_->state); });
  last_checkpoint_ = MPI_Wtime();
  checkpoint_seconds_ = last_checkpoint_ - before;
  last_poll_ += checkpoint_seconds_;
}

Supervisor Job::supervisor() {
  const Problem& problem = *work_->problem;
  constexpr double slow_disk = 2e8;  // bytes a second
  checkpoint_seconds_ = 0.05 + 32 * static_cast<double>(problem.point_numbers()) / slow_disk;
  last_poll_ = last_checkpoint_ = MPI_Wtime();
  const auto poll = [this, every = problem.options.checkpoint.every_seconds,
                     batch = problem.options.train.batch] {
    const double now = MPI_Wtime();
    // A stop costs this step, a checkpoint, an estimate and the results.
    const double reserve =
        (2 + 4 / batch) * (now - std::exchange(last_poll_, now)) + 3 * checkpoint_seconds_;
    return Requests{now - last_checkpoint_ >= every, must_stop(reserve)};
  };
  const auto report = [this](double loss) {
    if (!comm_->is_root() || !run_->callbacks.progress) return;
    const TrainingState& state = work_->state;
    run_->callbacks.progress(
        {state.step, state.schedule.end(work_->problem->options.train), state.seconds, loss});
  };
  return {poll, [this] { checkpoint(); }, report, notifier()};
}

std::string Job::settle_equations(Problem& problem) const {
  const std::optional<Equations> equations = find_equations(problem, notifier());
  if (!equations) return "";
  if (problem.options.model.drift.sparse == true) refit_posterior(problem);
  std::string text = equations_text(*equations);
  if (folder_) {
    comm_->on_root([&] { write_text_file(*folder_ / run_file::equations, text); });
    write_csv(*comm_, *folder_ / run_file::coefficients, equations_header,
              comm_->is_root() ? equations_lines(*equations) : "");
  }
  return text;
}

Fit Job::wrap_up(Training& training, bool finished) {
  Problem& problem = training.problem;
  checkpoint();
  problem.model->drift->confine(problem.model->parameters, envelope_of(problem));
  const auto estimate = [&] {
    return estimate_nelbo(problem, [&] { return must_stop(2 * checkpoint_seconds_); });
  };
  // Dropping terms changes the model, and the last loss is of the one before.
  const bool prunes = finished && !training.state.adam && !request_.inferred &&
                      problem.options.model.drift.sparse == true;
  const std::optional<Estimate> unpruned = prunes ? std::optional(estimate()) : std::nullopt;
  const std::string equations = finished ? settle_equations(problem) : "";
  const Estimate nelbo = finished ? estimate() : estimate_nelbo_quickly(problem);
  if (finished) {
    check_outcome(problem, training.state, nelbo);
    review_fit(problem, notifier());
  }
  if (folder_) {
    timers_.time(Phase::io,
                 [&] { write_results(*folder_, problem, request_, training.state, notifier()); });
  }
  const Summary summary = summarize(training, finished, nelbo);
  const bool spoiled =
      finished && review_fixed_times(problem, training.state, unpruned.value_or(nelbo), notifier());
  if (finished && !spoiled && summary.converged == false) {
    notifier()(
        fmt::format("The fit has not converged: the loss was still falling. To go on, resume "
                    "it with train.steps above {}.",
                    summary.steps));
  }
  if (folder_) write_summary(*comm_, *folder_ / run_file::summary, summary);
  Fit fit = make_fit(summary, *problem.model);
  fit.equations = equations;
  return fit;
}

}  // namespace hsde
