#include "plan/propose.hpp"

#include "deck/deck.hpp"
#include "deck/meaning.hpp"
#include "deck/validate.hpp"
#include "plan/data_review.hpp"
#include "plan/defaults.hpp"
#include "plan/observation_law.hpp"
#include "plan/starting_values.hpp"

namespace hsde {

Proposal propose_fit(const Dataset& data, const Options& given) {
  constexpr Index max_channels = 2048;
  const Index channels = std::ssize(data.channels());
  if (channels > max_channels) {
    refuse(
        "The data have {} channels; the limit is {}. Choose some with data.channels, or reduce "
        "them to principal components first.",
        channels, max_channels);
  }
  if (!given.model.equations.empty()) return propose_mechanism(data, given);
  Options options = given;
  Numbers log_scale;
  std::vector<Cell> outliers;
  std::optional<Dataset> regular;
  TrialTimes trial_times = trial_times_of(data, typical_gap(data.timeline()));
  trial_times.censored = data.has_censored_cells();
  if (!has_counts(given, data)) {
    log_scale = given_log_scale(given.model.observation, data).value_or(Numbers{});
    const Screening screening(data, log_scale);
    options = with_noise_law(given, screening, data);
    outliers = screening.outliers();
    const bool heavy_tails = options.model.observation.kind == "student_t";
    if (heavy_tails || trial_times.censored) regular = screening.regular_rows(heavy_tails);
  }
  const ChannelMeans rows(regular ? *regular : data, trial_times, log_scale);
  // An exact model has no elements, whose length could be the unit of time.
  PosteriorOptions posterior = given.posterior;
  if (posterior.kind.empty() && given.model.drift.kind == "linear")
    posterior.kind = with_defaults(options, trial_times, channels).posterior.kind;
  DataMoments moments = measure_moments(rows, trial_times, data, posterior);
  trial_times.typical_gap = moments.typical_gap;
  options = with_defaults(options, trial_times, channels);
  const ObservationOptions& law = options.model.observation;
  const ModelSpec spec = spec_of(options.model);
  check_values(data, options.model);
  if (law.kind == "binomial" && trial_times.exposure.empty())
    moments.exposure = law.trials.value_or(1);
  if (law.link == "logistic")
    moments.ceiling = measure_ceilings(rows, trial_times, data, moments.exposure);
  std::vector<std::string> warnings = review_data(data, moments, spec, outliers);
  if (std::string warning = review_log_scales(data, log_scale); !warning.empty())
    warnings.push_back(std::move(warning));

  StartingPoint start = starting_point(options.model, moments, options.train.seed);
  start.units.channels.log_scale = log_scale;
  ModelOptions values = options.model;
  if (values.drift.operators) data.comm().together([&] { read_operators(values, start); });
  return {Plan({given, options, start.units, data.channels(), data.inputs().names}), start, values,
          warnings};
}

Proposal propose_inference(const Dataset& data, const Options& given, const Model& fitted) {
  Options options =
      with_defaults(given, trial_times_of(data, fitted.units.time), fitted.channels());
  options.model = given.model;  // its defaults were taken when it was fitted
  StartingPoint start;
  start.units = fitted.units;
  start.center.assign(fitted.dim(), 0);
  if (!fitted.mechanism) fitted.likelihood->suggest_states(fitted.parameters, start);
  return {Plan({given, options, fitted.units, data.channels(), data.inputs().names, true}), start};
}

Options inference_options(const Recipe& run, const std::vector<std::filesystem::path>& paths,
                          const std::vector<std::string>& overrides) {
  const Options& fitted = run.deck;
  Options options;
  options.data = fitted.data;
  options.data.path = paths;
  options.data.stride = 1;
  options.data.windows.clear();
  options.data.holdout = 0;
  options.data.holdout_trials = {};
  options.model = fitted.model;
  options.posterior = run.given.posterior;
  options.posterior.max_step.reset();
  options.posterior.kind = fitted.posterior.kind == "exact" ? "exact" : "elements";
  options.correction.degree = fitted.correction.degree;
  options.correction.gauge = fitted.correction.gauge;
  // A deterministic loss takes 2 K states at each time, and Adam two.
  constexpr int most_deterministic_states = 8;
  const bool is_large =
      fitted.model.drift.kind != "linear" && fitted.model.latent_dim > most_deterministic_states;
  options.train.optimizer = is_large ? "adam" : "lbfgs";
  options.train.seed = fitted.train.seed;

  const auto before = deck_entries(options);
  apply_overrides(options, overrides);
  auto after = deck_entries(options);
  for (const std::string& key : deck_keys()) {
    if (!key.starts_with("model.") && key != "data.transform") continue;
    if (after[key] == (before.contains(key) ? before.at(key) : "")) continue;
    refuse("{} is part of the fitted model, and cannot be set here. Fit again to change it.", key);
  }
  if (has_encoder(options.posterior)) {
    if (fitted.posterior.kind != options.posterior.kind) {
      refuse(R"(The run has no encoder of that kind. Leave posterior.kind at "elements".)");
    }
    if (options.posterior.kind == "simulated") options.train.optimizer = "adam";
    const std::optional<double> max_step = options.posterior.max_step;
    options.posterior = fitted.posterior;
    if (max_step) options.posterior.max_step = max_step;
    options.train.steps = 0;
  }
  validate(options, false);
  return options;
}

}  // namespace hsde
