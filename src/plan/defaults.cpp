#include "plan/defaults.hpp"

#include <algorithm>
#include <cmath>

#include "base/median.hpp"
#include "deck/deck.hpp"
#include "deck/meaning.hpp"
#include "hsde/drift.hpp"
#include "linalg/dense.hpp"
#include "plan/plan.hpp"
#include "plan/starting_values.hpp"

namespace hsde {
namespace {

template <class Value>
void unless_given(std::optional<Value>& option, const std::type_identity_t<Value>& value) {
  if (!option) option = value;
}

void fill_in(DriftOptions& drift, int dim, Index inputs, bool lbfgs) {
  if (drift.user) drift.kind = "user";
  if (drift.kind == "linear" || drift.kind == "user") return;
  if (drift.kind == "gp")
    return unless_given(drift.inducing_points,
                        static_cast<int>(std::min<Index>(
                            {24 * (dim + inputs), 128, GpSpec::most_coefficients / dim})));
  const bool plain = drift.kind == "mlp";
  // Left unset, the precision is learned. That takes random draws, which L-BFGS cannot have, and
  // would choose among terms that the user or the sparse prior is to choose.
  if (plain || lbfgs || drift.sparse == true || pins_terms(drift)) {
    unless_given(drift.weight_precision, plain ? 0 : 0.1);
  }
  if (drift.kind == "polynomial") return unless_given(drift.degree, 2);
  if (drift.hidden.empty())
    drift.hidden = plain ? std::vector{100, 100} : std::vector{std::clamp(4 * dim, 64, 192)};
  unless_given(drift.activation, "tanh");
}

void fill_in(ModelOptions& model, Index channels, bool counts) {
  unless_given(model.observation.kind, counts ? "poisson" : "gaussian");
  if (!model.observation.correlation.empty()) unless_given(model.observation.covariance, "full");
  // Whoever gives a read-out of counts means its states to be log rates.
  if (!model.observation.ceiling.empty() || model.observation.kind == "binomial" ||
      (counts && model.observation.matrix.empty() && !model.drift.user))
    unless_given(model.observation.link, "logistic");
  if (model.observation.kind == "negative_binomial" && model.observation.size.empty())
    model.observation.size = {5};
  if (model.observation.readout == "neural") unless_given(model.observation.hidden, 64);
  if (model.diffusion.kind == "neural") unless_given(model.diffusion.hidden, 16);
  if (model.drift.user) unless_given(model.latent_dim, model.drift.user->signature().states);
  const NumberRows& readout = model.observation.matrix;
  const Index implied = !readout.empty()              ? std::ssize(readout[0])
                        : !model.drift.matrix.empty() ? std::ssize(model.drift.matrix)
                                                      : std::min<Index>(channels, counts ? 8 : 64);
  unless_given(model.latent_dim, static_cast<int>(std::max<Index>(implied, 1)));
  if (readout.empty() && !is_structured(model) && !starts_from_components(model, channels)) {
    for (const char* name : {"observation.matrix", "observation.offset"}) {
      if (!is_fixed(model, name)) model.fixed.emplace_back(name);
    }
  }
}

/// Their first layers stay as they are drawn, so they need more units.
void fill_in_for_least_squares(Options& options, Index channels) {
  constexpr int units = 128;
  ModelOptions& model = options.model;
  unless_given(model.latent_dim, 2);
  unless_given(model.observation.readout, channels > *model.latent_dim ? "neural" : "linear");
  if (model.observation.readout == "neural") unless_given(model.observation.hidden, units);
  if (model.diffusion.kind == "neural") unless_given(model.diffusion.hidden, 32);
  if (model.drift.hidden.empty()) model.drift.hidden = {units};
  unless_given(model.drift.weight_precision, 0);
  unless_given(options.train.steps, 20);
}

/// Whether the trials' unit of time spans several rows, as it does for dense data.
bool is_dense(const TrialTimes& trial_times) {
  Index gaps = 0;
  Index short_gaps = 0;
  for (const Range trial : trial_times.trials) {
    for (Index row = trial.begin + 1; row < trial.end; ++row) {
      const double gap =
          (trial_times.time[row] - trial_times.time[row - 1]) / trial_times.typical_gap;
      gaps += gap > 0.01 ? 1 : 0;
      short_gaps += gap > 0.01 && gap < 0.6 ? 1 : 0;
    }
  }
  return 10 * short_gaps > 9 * gaps;
}

/// The median time between the knots of the first trial's inputs; infinite without any.
double typical_knot_gap(const TrialTimes& trial_times) {
  const InputTrack* const track = trial_times.track(0);
  if (track == nullptr || track->time.size() < 2) return HUGE_VAL;
  Numbers gaps(track->time.size() - 1);
  std::transform(track->time.begin() + 1, track->time.end(), track->time.begin(), gaps.begin(),
                 std::minus());
  return median(std::move(gaps));
}

void fill_in(PosteriorOptions& posterior, const TrialTimes& trial_times, const ModelOptions& model,
             bool deterministic) {
  const double gap = trial_times.typical_gap;
  if (posterior.kind == "amortized") {
    unless_given(posterior.sharpness, 1.3 / (gap * gap));
    return;
  }
  if (posterior.kind == "simulated") return unless_given(posterior.max_step, gap / 8);
  const bool dense = is_dense(trial_times);
  const bool small = *model.latent_dim <= 16;
  unless_given(posterior.covariance, small || model.diffusion.kind == "full" ? "full" : "diagonal");
  const double knot_gap = typical_knot_gap(trial_times);
  // Inputs on a finer clock make many elements to a gap, and more freedom would only slow the fit.
  unless_given(posterior.degree, !dense && knot_gap < gap / 6 ? 1 : small || dense ? 4 : 2);
  if (dense && !posterior.max_length) unless_given(posterior.min_length, 0.95 * gap);
  unless_given(posterior.max_length, std::max(1.25 * gap, 2 * posterior.min_length.value_or(0)));
  // Adam's steps have one size everywhere, which a very short element turns into huge rates.
  // Yet the mean must be free to bend wherever an input does.
  const double length = std::min(gap, *posterior.max_length);
  const double fraction = std::clamp(knot_gap / length / 2, 0.01, 0.1);
  unless_given(posterior.min_length, length * (deterministic ? 1e-3 : fraction));
}

void fill_in(TrainOptions& train, const PosteriorOptions& posterior, const TrialTimes& trial_times,
             const ModelOptions& model) {
  const int dim = *model.latent_dim;
  Index rows = 0;
  for (const Range trial : trial_times.trials) rows += trial.size();
  const double rows_a_trial =
      static_cast<double>(rows) / static_cast<double>(trial_times.trials.size());
  const bool amortized = posterior.kind == "amortized";

  if (posterior.kind == "simulated") {  // Few trials fill the lanes with more paths.
    const double trials = train.batch * static_cast<double>(trial_times.trials.size());
    unless_given(train.samples, static_cast<int>(std::clamp(std::ceil(16 / trials), 1.0, 16.0)));
    return unless_given(train.learning_rate, 0.01);
  }
  if (train.optimizer != "adam") {
    unless_given(train.steps, 2000);
    unless_given(train.samples, amortized ? static_cast<int>(std::min(4 * rows_a_trial, 4096.0))
                                          : fixed_times(model, *posterior.degree));
    return;
  }
  unless_given(train.learning_rate, amortized ? 0.003 : 0.02);
  // Small data can afford a steadier gradient. An amortised trial shares its encoding among times.
  const Index segments =
      cut_mesh(trial_times, mesh_rule(spec_of(posterior, spec_of(model))), {}).total_segments;
  unless_given(train.samples,
               static_cast<int>(amortized ? std::ceil(rows_a_trial / 4)
                                          : std::clamp<Index>(4000 / (segments * dim), 1, 4)));
  train.samples = std::min(*train.samples, 4096);
}

/// Whether the model is linear and Gaussian, and nothing says how its bound should be lowered.
bool can_be_exact(const Options& options, const TrialTimes& trial_times, Index channels) {
  Options bound{{}, {}, options.posterior, options.correction, options.train, {}};
  bound.train.steps.reset();
  bound.train.seed = 0;
  return options.model.drift.kind == "linear" && !options.model.drift.user &&
         options.model.observation.kind == "gaussian" && options.model.diffusion.kind != "neural" &&
         !trial_times.censored && !options.model.observation.hidden &&
         channels <= most_exact_channels && deck_entries(bound) == deck_entries({});
}

/// Whether natural-gradient learning is sooner at the optimum than Adam, and nothing asks for Adam.
/// For a network it is not.
bool suits_natural(const Options& options, const TrialTimes& trial_times, Index channels) {
  constexpr double most_parameters = 1200;
  constexpr double most_bytes = 2e9;  // on all ranks, so that the choice does not depend on them
  const DriftOptions& drift = options.model.drift;
  const auto dim = static_cast<double>(*options.model.latent_dim);
  double terms = 1;  // of each state's equation
  for (int d = 1; d <= drift.degree.value_or(1); ++d) terms *= (dim + d) / d;
  const double parameters = dim * terms + static_cast<double>(channels) * (dim + 2);
  const double entries = dim * (dim + 1) / 2;
  const double bytes =
      static_cast<double>(trial_times.time.size()) * 170 * std::pow(entries + 5, 2);

  Options training{{}, {}, {}, {}, options.train, {}};
  training.train.seed = 0;
  return deck_entries(training) == deck_entries({}) && options.posterior.kind == "elements" &&
         options.correction.degree == 1 && options.correction.estimator != "monte_carlo" &&
         dim <= 6 && !options.model.observation.hidden &&
         options.model.diffusion.kind != "neural" && drift.hidden.empty() && drift.kind != "gp" &&
         parameters <= most_parameters && bytes <= most_bytes;
}

}  // namespace

TrialTimes trial_times_of(const Dataset& data, double typical_gap) {
  const Timeline& timeline = data.timeline();
  TrialTimes trial_times{timeline.time, {}, {}, typical_gap, timeline.exposure};
  trial_times.inputs = data.inputs().size();
  for (const Trial& trial : timeline.trials) {
    if (trial.fitted.size() == 0) continue;
    trial_times.trials.push_back(trial.fitted);
    trial_times.ids.push_back(trial.id);
    if (data.inputs().size() > 0) trial_times.tracks.push_back(data.inputs().track_of(trial));
  }
  return trial_times;
}

Options with_defaults(Options options, const TrialTimes& trial_times, Index channels) {
  if (!options.model.equations.empty()) {
    unless_given(options.train.steps, 5000);
    return options;
  }
  if (options.train.optimizer == "least_squares") fill_in_for_least_squares(options, channels);
  fill_in(options.model, channels,
          expects_counts(options) ||
              (!options.model.observation.kind && !trial_times.exposure.empty()));
  if (options.model.drift.kind.empty()) options.model.drift.kind = "neural";
  if (options.posterior.kind.empty())
    options.posterior.kind = can_be_exact(options, trial_times, channels) ? "exact" : "elements";
  const bool exact = options.posterior.kind == "exact";
  if (exact && options.train.optimizer.empty()) options.train.optimizer = "lbfgs";
  fill_in(options.model.drift, *options.model.latent_dim, trial_times.inputs,
          options.train.optimizer == "lbfgs");
  if (exact) {
    unless_given(options.train.steps, 2000);
    return options;
  }
  if (options.train.optimizer.empty())
    options.train.optimizer = suits_natural(options, trial_times, channels) ? "natural" : "adam";
  const bool deterministic = options.train.optimizer != "adam";
  fill_in(options.posterior, trial_times, options.model, deterministic);
  unless_given(options.correction.estimator, deterministic ? "taylor" : "monte_carlo");
  fill_in(options.train, options.posterior, trial_times, options.model);
  return options;
}

}  // namespace hsde
