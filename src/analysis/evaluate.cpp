#include "analysis/evaluate.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/scores.hpp"
#include "analysis/trial_choice.hpp"
#include "api/infer.hpp"
#include "inference/count_review.hpp"
#include "io/atomic_file.hpp"
#include "simulate/forecast_paths.hpp"

namespace hsde {
namespace {

/// The trials that have held-out rows. If none has, all rows of all trials count as held out.
std::vector<Trial> trials_to_score(std::vector<Trial> trials, bool has_holdout) {
  if (!has_holdout) return all_held_out(std::move(trials));
  std::erase_if(trials, [](const Trial& trial) { return trial.held_out.size() == 0; });
  return trials;
}

/// As many steps of inference as some seconds of one core allow. Most of the fall comes early.
std::int64_t affordable_steps(const Model& model, const std::vector<Trial>& trials) {
  constexpr double budget = 4e9;  // multiplications for each of an element's times
  Index rows = 0;
  for (const Trial& trial : trials) rows += all_rows(trial).size();
  const auto dim = static_cast<double>(model.dim());
  const double sample =
      1e3 + 20 * std::pow(dim, 3) + 12 * dim * static_cast<double>(model.parameters.size());
  return std::clamp<std::int64_t>(std::llround(budget / sample) / rows, 60, 2000);
}

/// The nELBO of all rows, less that of the fitted ones. Collective.
void add_heldout_nelbo(const Model& model, const Dataset& data, Options options, Scores& scores,
                       const Notify& notify) {
  std::vector<Trial> whole = data.timeline().trials;
  if (!options.train.steps) options.train.steps = affordable_steps(model, whole);
  bool conditional = false;
  for (Trial& trial : whole) {
    conditional = conditional || trial.fitted.size() > 0;
    trial.fitted.end = trial.held_out.begin = trial.held_out.end;
  }
  const Inference all = infer_nelbo(data.with_trials(std::move(whole)), options, model, notify);
  const Inference fitted = conditional ? infer_nelbo(data, options, model, notify) : Inference{};
  scores.nelbo = {all.nelbo.value - fitted.nelbo.value, std::hypot(all.nelbo.se, fitted.nelbo.se)};
  scores.converged = all.converged && fitted.converged;
}

void review(const Scores& scores, const Notify& notify) {
  if (!scores.converged) {
    notify(
        "Inference stopped before it converged, so the nELBO is looser than it need be. Allow more "
        "steps with --set train.steps=N.");
  }
  if (const auto& evidence = scores.evidence) {
    if (!std::isfinite(evidence->nll.value)) {
      notify("Every particle of a filter diverged, so there is no estimate of -log p(y).");
    } else if (evidence->mean_ess < 0.25 * static_cast<double>(evidence->particles) ||
               evidence->least_ess < 1.5) {
      notify(
          "At some rows few particles carried the weight, so -log p(y) may be too high and its "
          "error too small. See whether it falls with more --particles.");
    }
  }
  if (scores.forecast && scores.forecast->diverged > 0) {
    notify(fmt::format("{} of {} forecast paths diverged. The scores describe the others.",
                       scores.forecast->diverged,
                       scores.paths * std::llround(scores.forecast->counts[0])));
  }
  if (scores.spectra && scores.spectra->diverged > 0) {
    notify(fmt::format("{} of {} paths for the spectra diverged. They describe the others.",
                       scores.spectra->diverged, scores.spectra->paths));
  }
}

}  // namespace

std::string evaluate(const StoredProblem& run, const DataChoice& choice,
                     const EvaluateOptions& options, const std::filesystem::path& out,
                     const Notify& notify) {
  const Communicator& comm = run.file().comm();
  check_forecast_paths(options.paths);
  if (options.particles && (*options.particles < 1 || *options.particles > max_particles)) {
    refuse("--particles is {}. Give a number from 1 to {}.", *options.particles, max_particles);
  }
  const auto wants = [&](const char* part) { return std::ranges::count(options.skip, part) == 0; };

  const auto model = run.model();
  const Options inference = choice.options(run);
  const Dataset data = choice.read(run, notify);
  review_ceilings(*model, data, notify);
  const bool has_holdout = std::ranges::any_of(
      data.timeline().trials, [](const Trial& trial) { return trial.held_out.size() > 0; });
  const Dataset scored = data.with_trials(
      leading_trials(trials_to_score(data.timeline().trials, has_holdout), options.most_rows));
  const RollingPlan plan = plan_rolling(scored.timeline().trials, options.origins, options.leads);
  std::optional<Truth> truth;
  if (!options.truth.empty()) truth.emplace(run, inference, options.truth, scored);
  comm.on_root([&] { create_folder(out); });

  Scores scores;
  scores.source = choice.is_new() ? "data" : has_holdout ? "holdout" : "training";
  scores.channels = data.channels();
  scores.trials = std::ssize(scored.timeline().trials);
  for (const Trial& trial : scored.timeline().trials) scores.rows += trial.held_out.size();
  if (scores.source == "training") {
    notify(
        "Nothing is held out, so these are scores of the training data, and flatter the model. "
        "Give --data, or fit with data.holdout or data.holdout_trials.");
  }

  if (wants("filter")) {
    scores.evidence = estimate_evidence(*model, scored, options.particles, options.seed);
  }
  if (wants("forecast") && !plan.origins.empty()) {
    auto baselines = choice.is_new() ? fit_baselines(Dataset::restore(run.file()), model->units)
                                     : fit_baselines(data, model->units);
    scores.forecast = score_rolling(*model, scored, plan, truth ? &*truth : nullptr,
                                    std::move(baselines), options.paths, options.seed);
    scores.paths = options.paths;
    scores.against_truth = truth.has_value();
  }
  if (wants("spectra")) {
    Spectra spectra = compare_spectra(*model, data, options.seed);
    if (!spectra.lags.empty()) scores.spectra = std::move(spectra);
  }
  // The run's own posterior serves only if all its rows are scored.
  if (wants("nelbo") && scores.source == "training" &&
      scores.rows == std::ssize(data.timeline().time)) {
    scores.nelbo = estimate_nelbo(*run.problem(data, run.options()));
  } else if (wants("nelbo")) {
    add_heldout_nelbo(*model, scored, inference, scores, notify);
  }
  review(scores, notify);
  write_scores(comm, out / "scores.json", scores);
  return describe_scores(scores);
}

}  // namespace hsde
