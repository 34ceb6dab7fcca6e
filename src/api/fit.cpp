#include "hsde/fit.hpp"

#include "api/equation_data.hpp"
#include "api/new_data.hpp"
#include "api/probes.hpp"
#include "deck/validate.hpp"
#include "inference/overview.hpp"
#include "plan/structure.hpp"
#include "readers/read_dataset.hpp"
#include "store/checkpoint.hpp"
#include "store/results.hpp"
#include "store/run_folder.hpp"

namespace hsde {
namespace {

using Existing = RunOptions::Existing;

Fit make_fit(Fitted fitted) {
  const FittedModel model(std::make_shared<const Fitted>(std::move(fitted)));
  return {model.summary(), model.parameters(), model.equations(), model};
}

/// The id of the POD basis whose coefficients the data are; empty if that is not known.
std::string basis_of(const Communicator& comm, const DataOptions& data) {
  std::string id;
  if (data.path.size() == 1 && data.path[0].filename() == "coefficients.csv") {
    comm.on_root([&] { id = origin_of(data.path[0]); });
  }
  comm.broadcast(id);
  return id;
}

/// One process's stay with a run: it starts or resumes, trains until it is done or must stop, and
/// writes the files. Every call is collective.
class Job {
 public:
  /// The clock of `run.max_seconds` starts here.
  Job(MPI_Comm ranks, const RunOptions& run, Paths inputs)
      : comm(ranks),
        driver(comm, run.callbacks, run.max_seconds),
        existing(run.existing),
        show_plan_(comm.root_only(run.callbacks.plan)) {
    if (!run.out.empty()) folder.emplace(comm, run.out, std::move(inputs));
  }

  /// New work, shown to the user once `ready` has agreed to it.
  template <class Ready>
  Work start(const Request& request, Ready ready) {
    const Dataset& data = *request.data;
    Work work;
    std::vector<std::string> warnings;
    if (request.fitted == nullptr && leaves_model_open(request.given, data)) {
      work.ladder = std::make_unique<Ladder>(data, request.given);
      work.course = work.ladder->winner();
      warnings = work.ladder->warnings;
    } else {
      const Proposal proposal = request.fitted != nullptr
                                    ? propose_inference(data, request.given, *request.fitted)
                                    : propose_fit(data, request.given);
      work.course.training = start_training(data, proposal, request.fitted);
      warnings = proposal.warnings;
    }
    show(work, ready);
    for (const std::string& warning : warnings) driver.notify(warning);
    return work;
  }

  /// An inference passes on the `basis` and the `rivals` of its model.
  Fit run(const Request& request, const std::string& basis, const std::vector<Rival>& rivals = {}) {
    std::optional<Work> work;
    const auto claim = [&](const Plan& plan) {
      if (folder) claim_folder(plan);
    };
    if (folder && existing == Existing::resume) {
      folder->lock();
      if (std::optional<Fitted> fitted = finished_fit(*folder, request)) {
        driver.notify(fmt::format("{} is already finished.", folder->path().string()));
        return make_fit(std::move(*fitted));
      }
      work = resume(*folder, request, driver.notify);
    }
    if (work) {
      driver.notify(work->ladder
                        ? "Resuming the choice of a model."
                        : fmt::format("Resuming from step {}.", work->course.training->step));
      show(*work, claim);
    } else {
      work = start(request, claim);
    }
    const bool finished = train(*work, request.given.checkpoint.every_seconds);
    Fitted fitted = work->course.conclude(driver, finished);
    work.reset();
    fitted.basis = basis;
    if (request.fitted != nullptr) fitted.rivals = rivals;
    if (folder) {
      if (folder->owns(run_file::results)) remove_derived(*folder);
      driver.timers.time(Phase::io, [&] { write_results(*folder, fitted, driver.notify); });
    }
    fitted.summary.timing = driver.timers.summarize(comm);
    if (folder) write_summary(*folder, fitted);
    return make_fit(std::move(fitted));
  }

  const Communicator comm;
  Driver driver;
  Existing existing;
  bool only_checks = false;
  std::optional<OutputFolder> folder;

 private:
  /// Returns false if it had to stop. Either way it ends in a checkpoint.
  bool train(Work& work, double checkpoint_seconds) {
    const auto keep_checkpoints = [&] {
      if (!folder) return;
      const auto write = [this, &work] {
        if (work.ladder) work.course = work.ladder->winner();
        write_checkpoint(*folder, work);
      };
      driver.keep_checkpoints(
          write, checkpoint_seconds,
          32 * static_cast<double>(work.course.training->problem.point_numbers()));
    };
    keep_checkpoints();
    if (work.ladder) {
      const bool chosen = work.ladder->run(driver);
      work.course = work.ladder->winner();
      if (chosen) work.ladder.reset();
      driver.checkpoint();
      if (!chosen) return false;
      keep_checkpoints();
    }
    return work.course.run(driver);
  }

  template <class Ready>
  void show(const Work& work, Ready ready) {
    const Course& course = work.course;
    const bool provisional = work.ladder != nullptr;
    const std::string deck = describe_deck(*course.training, provisional);
    ready(course.training->problem.plan);
    // A run keeps its deck in its files.
    show_plan_(describe_plan(*course.training, provisional) + (only_checks ? "\n" + deck : ""));
    review_plan(course.training->problem, driver.notify);
  }

  void claim_folder(const Plan& plan) {
    FileNames names = results_of(plan);
    names.insert(names.end(),
                 {run_file::summary, run_file::checkpoint, run_file::previous_checkpoint});
    folder->claim(names);
    if (existing != Existing::resume) folder->lock();
    if (holds_run(*folder)) {
      if (existing == Existing::refuse) {
        refuse(
            "{} already holds a run. Give --resume to go on, --force to start again, or another "
            "--out.",
            folder->path().string());
      }
      (existing == Existing::replace ? remove_run : remove_derived)(*folder);
      folder->remove(
          {run_file::summary, run_file::equations, run_file::coefficients, run_file::parameters});
    }
    // A folder that is full, or that some rank does not see, shows now and not after the training.
    SharedFile(comm, *folder / run_file::checkpoint, 1).write({});
  }

  Notify show_plan_;
};

}  // namespace

Fit fit(MPI_Comm comm, const Options& options, const RunOptions& run) {
  validate(options);
  Job job(comm, run, files_of(options));
  const Options whole = with_data_of_equations(job.comm, options);
  const Dataset data = read_dataset(job.comm, whole.data, job.driver.notify);
  return job.run({&data, whole}, basis_of(job.comm, whole.data));
}

Fit fit(MPI_Comm comm, const Options& options, const Series& series, const RunOptions& run) {
  validate(options);
  Job job(comm, run, files_of(options));
  const Options whole = with_data_of_equations(job.comm, options);
  const Dataset data = read_dataset(job.comm, series, whole.data, job.driver.notify);
  return job.run({&data, whole}, "");
}

Fit infer(MPI_Comm comm, const FittedModel& model, const NewData& data, const RunOptions& run) {
  const FittedModel probed = with_probes(comm, model, data);
  const Fitted& fitted = probed.contents();
  if (!is_new(data)) refuse("Inference needs new data. Give files or a series.");
  Job job(comm, run, files_of(fitted, data));
  if (job.folder && holds_fit(*job.folder)) {
    refuse("{} holds a fitted model, which infer would overwrite. Choose another --out.",
           run.out.string());
  }
  if (job.existing == Existing::refuse) job.existing = Existing::replace;  // an earlier inference
  const Model& values = fitted.model();
  const Dataset rows = read_data(job.comm, fitted, data, job.driver.notify);
  return job.run({&rows, options_for(fitted, data), &values}, fitted.basis, fitted.rivals);
}

void check(MPI_Comm comm, const Options& options, const Callbacks& callbacks) {
  validate(options);
  Job job(comm, {{}, Existing::refuse, {}, callbacks}, {});
  job.only_checks = true;
  const Options whole = with_data_of_equations(job.comm, options);
  const Dataset data = read_dataset(job.comm, whole.data, job.driver.notify);
  job.start({&data, whole}, [](const Plan& plan) {
    static_cast<void>(PathSettings::for_training(plan.correction, *plan.make_model(), false));
  });
}

}  // namespace hsde
