#include "api/infer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "api/job.hpp"
#include "deck/deck.hpp"
#include "deck/validate.hpp"
#include "inference/fixed_times.hpp"
#include "plan/data_review.hpp"
#include "readers/read_dataset.hpp"

namespace hsde {
namespace {

/// Refuses an --out that holds a model, and says whether it holds an earlier inference.
bool holds_inference(const Communicator& comm, const std::filesystem::path& out) {
  for (const std::string_view name : {run_file::results, run_file::checkpoint}) {
    if (!comm.any(comm.is_root() && file_exists(out / name))) continue;
    if (StoredProblem(comm, out / name).request().inferred) return true;
    refuse("{} holds a fitted model, which infer would overwrite. Choose another --out.",
           out.string());
  }
  return false;
}

void train_unwatched(Problem& problem, TrainingState& state) {
  const Supervisor unwatched{[] { return Requests{}; }, [] {}, [](double) {},
                             [](const std::string&) {}};
  Timers timers;
  static_cast<void>(Training{problem, state, unwatched, timers}.run());
}

}  // namespace

Options inference_options(const StoredProblem& run, const std::vector<std::filesystem::path>& paths,
                          const std::vector<std::string>& overrides) {
  const Options& fitted = run.options();
  Options options;
  options.data = fitted.data;
  options.data.path = paths;
  options.data.stride = 1;
  options.data.windows.clear();
  options.data.holdout = 0;
  options.data.holdout_trials = {};
  options.model = fitted.model;
  options.posterior = run.request().given.posterior;
  options.posterior.kind = "elements";
  options.correction.degree = fitted.correction.degree;
  options.correction.gauge = fitted.correction.gauge;
  options.train.optimizer = "lbfgs";
  options.train.seed = fitted.train.seed;

  const auto before = deck_entries(options);
  apply_overrides(options, overrides);
  auto after = deck_entries(options);
  for (const std::string& key : deck_keys()) {
    if (!key.starts_with("model.") && key != "data.transform") continue;
    if (after[key] == (before.contains(key) ? before.at(key) : "")) continue;
    refuse("{} is part of the fitted model, and cannot be set here. Fit again to change it.", key);
  }
  if (options.posterior.kind == "amortized") {
    if (fitted.posterior.kind != "amortized") {
      refuse(R"(The run has no encoder. Leave posterior.kind at "elements".)");
    }
    options.posterior = fitted.posterior;
    options.train.steps = 0;
  }
  validate(options);
  return options;
}

Dataset read_fitted_channels(const StoredProblem& run, const Options& options,
                             const Notify& notify) {
  const auto wanted = run.file().read<std::string>("data/channel");
  Dataset data = read_dataset(run.file().comm(), options.data, notify);
  if (data.channels() == wanted) return data;
  // Channels that the user picks may have other names. Any others are looked up by name.
  const bool picked = options.data.channels != run.options().data.channels;
  if (picked && data.channels().size() == wanted.size()) return data;
  if (picked) {
    refuse("data.channels lists {} channels, and the model has {}. List one for each, in order.",
           data.channels().size(), wanted.size());
  }
  DataOptions by_name = options.data;
  by_name.channels.assign(wanted.begin(), wanted.end());
  return read_dataset(run.file().comm(), by_name, [](const std::string&) {});
}

Dataset read_new_data(const StoredProblem& run, const Options& options, const Notify& notify) {
  Dataset data = read_fitted_channels(run, options, notify);
  check_values(data, options.model);
  const std::vector<std::string> wanted = run.input_names();
  if (data.inputs().names != wanted) {
    refuse(
        "The model's inputs are [{}], and these data have [{}]. Give the same ones, in that "
        "order, with --set data.inputs.columns or data.inputs.path.",
        fmt::join(wanted, ", "), fmt::join(data.inputs().names, ", "));
  }
  return data;
}

Fit infer(const StoredProblem& run, const Options& options, RunOptions job_options) {
  const Communicator& comm = run.file().comm();
  if (holds_inference(comm, job_options.out) &&
      job_options.existing == RunOptions::Existing::refuse) {
    job_options.existing = RunOptions::Existing::replace;
  }
  Job job(comm, job_options);
  return job.run(read_new_data(run, options, job.notifier()), options, run.model().get());
}

Inference infer_nelbo(const Dataset& data, const Options& options, const Model& model,
                      const Notify& notify) {
  const auto problem = Problem::from_model(data, options, model);
  TrainingState state(*problem);
  train_unwatched(*problem, state);
  const Estimate nelbo = estimate_nelbo(*problem);
  review_fixed_times(*problem, state, nelbo, notify);
  return {nelbo, state.converged != 0 || state.adam || state.step == 0};
}

void refit_posterior(Problem& problem) {
  if (problem.options.posterior.kind == "amortized") return;
  const TrainOptions train = problem.options.train;
  const Parameters parameters = problem.model->parameters;
  problem.model->parameters.fix_all();
  problem.options.train.steps = std::min<std::int64_t>(train.steps.value_or(500), 500);
  problem.options.train.schedule = "cosine";
  problem.options.train.kl_warmup = 0;
  TrainingState state(problem);
  train_unwatched(problem, state);
  problem.options.train = train;
  problem.model->parameters = parameters;
}

}  // namespace hsde
