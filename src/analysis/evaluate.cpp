#include "analysis/evaluate.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/evidence.hpp"
#include "analysis/rolling.hpp"
#include "analysis/scoring_rules.hpp"
#include "analysis/spectra.hpp"
#include "analysis/trial_choice.hpp"
#include "inference/count_review.hpp"
#include "inference/course.hpp"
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
  const auto [all, all_converged] =
      infer_nelbo(data.with_trials(std::move(whole)), options, model, notify);
  const auto [fitted, converged] =
      conditional ? infer_nelbo(data, options, model, notify) : std::pair(Estimate{}, true);
  scores.nelbo = {all.value - fitted.value, std::hypot(all.se, fitted.se)};
  scores.converged = all_converged && converged;
}

void review(const Scores& scores, const Notify& notify) {
  if (!scores.converged) {
    notify(
        "Inference stopped before it converged, so the nELBO is looser than it need be. Allow more "
        "steps with --set train.steps=N.");
  }
  if (const auto& evidence = scores.evidence; evidence && evidence->particles > 0) {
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

Scores evaluate(const Fitted& fitted, const Evaluation& on, const EvaluateOptions& options,
                const Notify& notify) {
  using Source = Scores::Source;
  check_forecast_paths(options.paths);
  if (options.particles && (*options.particles < 1 || *options.particles > max_particles)) {
    refuse("--particles is {}. Give a number from 1 to {}.", *options.particles, max_particles);
  }
  const Model& model = fitted.model();
  const Dataset& data = on.new_data != nullptr ? *on.new_data : *on.own_data;
  review_ceilings(model, data, notify);
  const bool has_holdout = std::ranges::any_of(
      data.timeline().trials, [](const Trial& trial) { return trial.held_out.size() > 0; });
  const Dataset scored = data.with_trials(
      leading_trials(trials_to_score(data.timeline().trials, has_holdout), on.most_rows));
  const RollingPlan plan = plan_rolling(scored.timeline().trials, options.origins, options.leads);
  std::optional<Truth> truth;
  if (on.truth != nullptr) {
    truth.emplace(*on.truth, options.true_values ? "The truth" : options.truth.string(), scored,
                  model.units.time);
  }

  Scores scores;
  scores.source = on.new_data != nullptr ? Source::data
                  : has_holdout          ? Source::holdout
                                         : Source::training;
  scores.channels = data.channels();
  scores.trials = std::ssize(scored.timeline().trials);
  for (const Trial& trial : scored.timeline().trials) scores.rows += trial.held_out.size();
  if (scores.source == Source::training) {
    notify(
        "Nothing is held out, so these are scores of the training data, and flatter the model. "
        "Give --data, or fit with data.holdout or data.holdout_trials.");
  }

  if (options.parts.filter) {
    scores.evidence = estimate_evidence(model, scored, options.particles, options.seed);
  }
  if (options.parts.forecast && !plan.origins.empty()) {
    Units plain = model.units;
    plain.channels = plain.channels.linearized();
    scores.paths = std::max(options.paths, least_scored_paths);
    scores.forecast = score_rolling(fitted, scored, plan, truth ? &*truth : nullptr,
                                    fit_baselines(*on.own_data, plain), scores.paths, options);
    scores.against_truth = truth.has_value();
  }
  if (options.parts.spectra) {
    Spectra spectra = compare_spectra(model, data, options.seed);
    if (!spectra.lags.empty()) scores.spectra = std::move(spectra);
  }
  // The run's own posterior serves only if all its rows are scored.
  if (options.parts.nelbo && scores.source == Source::training &&
      scores.rows == std::ssize(data.timeline().time)) {
    scores.nelbo = estimate_nelbo(*fitted.problem(data), model);
  } else if (options.parts.nelbo) {
    add_heldout_nelbo(model, scored, on.inference, scores, notify);
  }
  review(scores, notify);
  return scores;
}

}  // namespace hsde
