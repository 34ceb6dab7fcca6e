#include "deck/validate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/choice.hpp"
#include "base/fail.hpp"
#include "deck/deck.hpp"
#include "deck/meaning.hpp"

namespace hsde {
namespace {

// Each rule is stated as what must hold, so that NaN breaks it. An unset value breaks none.

void between(std::string_view key, std::optional<std::int64_t> value, std::int64_t least,
             std::int64_t most) {
  if (!value || (least <= *value && *value <= most)) return;
  refuse("{} is {}, but must be from {} to {}. {} it.", key, *value, least, most,
         *value < least ? "Raise" : "Lower");
}

void at_least(std::string_view key, std::optional<double> value, double least) {
  if (!value || (*value >= least && std::isfinite(*value))) return;
  refuse("{} is {}, but must be at least {}{}.", key, *value, least,
         std::isfinite(*value) ? ". Raise it" : " and finite");
}

void positive(std::string_view key, std::optional<double> value) {
  if (!value || (*value > 0 && std::isfinite(*value))) return;
  refuse("{} is {}, but must be positive and finite. Change it, or leave it out.", key, *value);
}

void standard_deviations(std::string_view key, const Numbers& values) {
  for (const double value : values) {
    if (value > 0 && std::isfinite(value)) continue;
    refuse(
        "{} has {}, but a standard deviation must be positive and finite. For next to no noise, "
        "give a small one.",
        key, value);
  }
}

void one_of(std::string_view key, const std::optional<std::string>& value,
            const std::vector<std::string>& choices) {
  if (value && std::find(choices.begin(), choices.end(), *value) == choices.end()) {
    refuse_choice(key, *value, choices);
  }
}

void layers(std::string_view key, const std::vector<int>& widths) {
  constexpr std::size_t most_layers = 16;
  if (widths.size() > most_layers) {
    refuse("{} has {} layers, but may have at most {}. Remove some.", key, widths.size(),
           most_layers);
  }
  for (const int width : widths) between(fmt::format("A width in {}", key), width, 1, 4096);
}

/// A table is wide, long (data.variable) or a list of events (data.bin), and some keys suit only
/// one.
void check_combinations(const DataOptions& data) {
  using Keys = std::initializer_list<std::pair<std::string_view, bool>>;
  const auto forbid = [](bool condition, std::string_view reason, Keys keys) {
    for (const auto& [key, is_set] : keys) {
      if (condition && is_set) refuse("data.{} is set, but {}.", key, reason);
    }
  };
  forbid(!data.variable, "it is for a long table. Remove it, or set data.variable too",
         {{"value", data.value.has_value()}, {"absent", data.absent.has_value()}});
  forbid(!data.bin, "it is for a list of events. Remove it, or set data.bin too",
         {{"unit", data.unit.has_value()},
          {"start", !data.start.empty()},
          {"end", !data.end.empty()}});
  forbid(data.variable.has_value(), "a long table needs a column of times. Remove it",
         {{"time_step", data.time_step.has_value()}});
  forbid(data.bin.has_value(), "it does not apply to the events that data.bin counts. Remove one",
         {{"time_step", data.time_step.has_value()},
          {"variable", data.variable.has_value()},
          {"exposure", data.exposure.has_value()},
          {"missing", !data.missing.empty()},
          {"inputs.columns", !data.inputs.columns.empty()}});
  if (data.transform == "log" && (data.bin || data.absent == "zero")) {
    refuse(R"(data.transform is "log", but data.{} makes zeros. Set it to "log1p" or "none".)",
           data.bin ? "bin" : "absent");
  }
}

void check(const DataOptions& data) {
  if (data.time && data.time_step) {
    refuse(
        "data.time and data.time_step are both set, but only one can give the times. Remove one.");
  }
  positive("data.time_step", data.time_step);
  positive("data.bin", data.bin);
  one_of("data.absent", data.absent, {"missing", "zero"});
  one_of("data.transform", data.transform, {"none", "log", "log1p"});
  one_of("data.inputs.interpolation", data.inputs.interpolation, {"hold", "linear"});
  one_of("data.inputs.stamped", data.inputs.stamped, {"start", "end"});
  if (data.inputs.stamped == "end" && data.inputs.interpolation == "linear") {
    refuse(R"(data.inputs.stamped is "end", but only held inputs have periods. Remove it, or )"
           "data.inputs.interpolation.");
  }
  check_combinations(data);
  at_least("data.stride", data.stride, 1);
  at_least("data.holdout", data.holdout, 0);
  const auto* fraction = std::get_if<double>(&data.holdout_trials);
  if (fraction != nullptr && !(0 <= *fraction && *fraction < 1)) {
    refuse(
        "data.holdout_trials is {}, but a fraction must be at least 0 and below 1. To name trials, "
        "list their ids in brackets.",
        *fraction);
  }
}

void check(const DriftOptions& drift) {
  const std::string kind = drift.kind.empty() ? "neural" : drift.kind;
  const auto only_for = [&](const std::vector<std::string>& kinds, std::string_view key,
                            bool given) {
    const std::vector<std::string> known{"linear", "mlp", "neural", "polynomial", "gp"};
    const auto among = [&](const auto& names) {
      return std::count(names.begin(), names.end(), kind) > 0;
    };
    if (!given || among(kinds) || !among(known)) return;
    refuse(R"(model.drift.{} is set, but model.drift.kind = "{}" does not use it. Remove it, or )"
           R"(choose the kind "{}".)",
           key, kind, kinds[0]);
  };
  only_for({"neural", "linear", "polynomial"}, "matrix", !drift.matrix.empty());
  only_for({"neural", "linear", "polynomial"}, "offset", !drift.offset.empty());
  only_for({"neural", "linear", "polynomial"}, "input_matrix", !drift.input_matrix.empty());
  only_for({"neural", "mlp"}, "hidden", !drift.hidden.empty());
  only_for({"neural", "mlp"}, "activation", drift.activation.has_value());
  only_for({"neural", "mlp", "polynomial"}, "weight_precision", drift.weight_precision.has_value());
  only_for({"neural"}, "leading_states", drift.leading_states.has_value());
  only_for({"gp"}, "inducing_points", drift.inducing_points.has_value());
  between("model.drift.inducing_points", drift.inducing_points, 2, 512);
  only_for({"polynomial"}, "degree", drift.degree.has_value());
  only_for({"polynomial"}, "energy_preserving", drift.energy_preserving.has_value());
  only_for({"polynomial"}, "operators", drift.operators.has_value());
  only_for({"polynomial"}, "sparse", drift.sparse.has_value());
  only_for({"polynomial"}, "fixed_terms", !drift.fixed_terms.empty());
  only_for({"polynomial"}, "excluded_terms", !drift.excluded_terms.empty());
  if (drift.energy_preserving == true &&
      (drift.sparse == true || !drift.fixed_terms.empty() || !drift.excluded_terms.empty())) {
    refuse(
        "model.drift.energy_preserving ties terms together, so it cannot go with sparse, "
        "fixed_terms or excluded_terms. Remove one.");
  }
  between("model.drift.degree", drift.degree, 1, 5);
  if (drift.degree == 1 && (drift.operators || drift.energy_preserving == true)) {
    refuse(
        "model.drift.degree is 1, but operators and energy_preserving are for quadratic terms. "
        "Raise it.");
  }
  between("model.drift.leading_states", drift.leading_states, 1, 512);
  layers("model.drift.hidden", drift.hidden);
  at_least("model.drift.weight_precision", drift.weight_precision, 0);
}

void check(const ObservationOptions& observation) {
  standard_deviations("model.observation.noise", observation.noise);
  one_of("model.observation.covariance", observation.covariance, {"diagonal", "full"});
  if (!observation.correlation.empty() && observation.covariance == "diagonal") {
    refuse(
        R"(model.observation.correlation is set, but its covariance is "diagonal". Remove one.)");
  }
  one_of("model.observation.readout", observation.readout, {"linear", "neural"});
  between("model.observation.hidden", observation.hidden, 1, 4096);
  if (observation.hidden && observation.readout != "neural")
    refuse(
        R"(model.observation.hidden is for model.observation.readout = "neural". Set that, or remove it.)");
  one_of("model.observation.link", observation.link, {"log", "logistic"});
  for (const double rate : observation.ceiling) positive("model.observation.ceiling", rate);
  if (!observation.ceiling.empty() && observation.link == "log") {
    refuse(R"(model.observation.ceiling is set, but the link "log" has none. Remove one.)");
  }
  for (const double dof : observation.dof) at_least("model.observation.dof", dof, 1);
  for (const double size : observation.size) positive("model.observation.size", size);
  between("model.observation.trials", observation.trials, 1, 1'000'000'000);
  const auto only_for = [&](std::string_view kind, std::string_view key, bool given) {
    if (!given || observation.kind == kind) return;
    refuse(R"(model.observation.{} is for model.observation.kind = "{}". Set that, or remove it.)",
           key, kind);
  };
  only_for("student_t", "dof", !observation.dof.empty());
  only_for("negative_binomial", "size", !observation.size.empty());
  only_for("binomial", "trials", observation.trials.has_value());
  if (observation.kind == "binomial" && (observation.link == "log" || !observation.ceiling.empty()))
    refuse(
        "A binomial count has its trials for a ceiling. Remove model.observation.link and "
        "ceiling.");
  if (observation.kind == "student_t" &&
      (observation.covariance == "full" || !observation.correlation.empty())) {
    refuse(R"(The noise "student_t" is independent in each channel. Remove )"
           "model.observation.covariance and correlation.");
  }
}

void check(const ModelOptions& model) {
  if (model.drift.leading_states &&
      (!model.drift.matrix.empty() || is_fixed(model, "drift.matrix"))) {
    refuse(
        "model.drift.leading_states sets a part of model.drift.matrix, which is given or fixed. "
        "Remove one.");
  }
  between("model.latent_dim", model.latent_dim, 1, 512);
  for (const std::string& name : model.fixed) {
    one_of("An entry of model.fixed", name,
           {"drift", "drift.matrix", "drift.offset", "drift.input_matrix", "drift.network",
            "drift.terms", "diffusion", "diffusion.scale", "observation", "observation.matrix",
            "observation.offset", "observation.noise", "observation.ceiling", "observation.dof",
            "observation.size", "observation.network", "initial", "initial.mean",
            "initial.covariance"});
  }
  check(model.drift);
  if (const auto* diagonal = std::get_if<Numbers>(&model.diffusion.scale)) {
    standard_deviations("model.diffusion.scale", *diagonal);
  }
  between("model.diffusion.hidden", model.diffusion.hidden, 1, 4096);
  if (model.diffusion.hidden && model.diffusion.kind != "neural")
    refuse(
        R"(model.diffusion.hidden is for model.diffusion.kind = "neural". Set that, or remove it.)");
  check(model.observation);
}

void check_counts(const Options& options) {
  const ObservationOptions& observation = options.model.observation;
  if (!observation.noise.empty() || observation.covariance || !observation.correlation.empty()) {
    refuse(
        R"(Counts have no noise of their own to set. Remove model.observation.noise, covariance )"
        R"(and correlation, or set model.observation.kind = "gaussian".)");
  }
  if (observation.log_scale)
    refuse("The rates of counts are on a log scale already. Remove model.observation.log_scale.");
  if (observation.trials && options.data.exposure)
    refuse("model.observation.trials and data.exposure both give the trials. Remove one.");
  if (options.data.transform != "none") {
    refuse(R"(data.transform is "{}", but the observations are the counts themselves. Remove )"
           R"(it, or set model.observation.kind = "gaussian".)",
           options.data.transform);
  }
}

void check(const PosteriorOptions& posterior) {
  between("posterior.degree", posterior.degree, 1, 8);
  positive("posterior.max_length", posterior.max_length);
  at_least("posterior.min_length", posterior.min_length, 0);
  if (posterior.min_length && posterior.max_length &&
      *posterior.min_length > *posterior.max_length) {
    refuse("posterior.min_length is {}, but must be at most posterior.max_length, {}. Lower it.",
           *posterior.min_length, *posterior.max_length);
  }
  one_of("posterior.covariance", posterior.covariance, {"full", "diagonal", "block"});
  between("posterior.block_size", posterior.block_size, 1, 512);
  if (posterior.block_size.has_value() != (posterior.covariance == "block")) {
    refuse(
        R"(posterior.covariance = "block" and posterior.block_size go together. Set both, or neither.)");
  }
  if (has_encoder(posterior) && posterior.covariance.value_or("full") != "full") {
    refuse(
        R"(The {} posterior has a full covariance. Remove posterior.covariance, or use "elements".)",
        posterior.kind);
  }
  between("posterior.encoder_size", posterior.encoder_size, 1, 1024);
  layers("posterior.hidden", posterior.hidden);
  positive("posterior.sharpness", posterior.sharpness);
  positive("posterior.max_step", posterior.max_step);
  if (posterior.max_step && posterior.kind != "simulated")
    refuse(R"(posterior.max_step is for posterior.kind = "simulated". Set that, or remove it.)");
  if (posterior.kind == "simulated" && posterior.hidden.empty())
    refuse("The simulated posterior needs a hidden layer. Give posterior.hidden a width.");
}

void check(const CorrectionOptions& correction) {
  between("correction.degree", correction.degree, 0, 3);
  one_of("correction.gauge", correction.gauge, {"sqrt", "symmetric"});
  one_of("correction.estimator", correction.estimator, {"monte_carlo", "quadrature", "taylor"});
  between("correction.stein_order", correction.stein_order, 0, 2);
  between("correction.samples", correction.samples, 1, 4096);
  between("correction.nodes", correction.nodes, 1, 32);
}

void check(const TrainOptions& train) {
  if (!train.optimizer.empty())
    one_of("train.optimizer", train.optimizer, {"natural", "adam", "lbfgs", "least_squares"});
  between("train.steps", train.steps, 0, 100'000'000);
  positive("train.learning_rate", train.learning_rate);
  one_of("train.schedule", train.schedule, {"cosine", "constant"});
  positive("train.clip_norm", train.clip_norm);
  at_least("train.kl_warmup", static_cast<double>(train.kl_warmup), 0);
  between("train.samples", train.samples, 1, 4096);
  if (!(0 < train.batch && train.batch <= 1)) {
    refuse(
        "train.batch is {}, but must be above 0 and at most 1. Give the share of the data in a "
        "step, not a count.",
        train.batch);
  }
  one_of("train.precision", train.precision, {"double", "single"});
}

/// A line search compares losses, so the loss must be one fixed, accurate function.
void check_deterministic(const TrainOptions& train, const CorrectionOptions& correction) {
  const auto needs = [&](bool met, std::string_view key, const auto& value,
                         std::string_view wanted) {
    if (met) return;
    refuse(R"({} is {}, but train.optimizer = "{}" needs the same exact loss at every step. Set )"
           R"(it to {}, or use "adam".)",
           key, value, train.optimizer, wanted);
  };
  needs(train.batch == 1, "train.batch", train.batch, "1");
  needs(train.precision == "double", "train.precision", R"("single")", R"("double")");
  needs(train.kl_warmup == 0, "train.kl_warmup", train.kl_warmup, "0");
  needs(correction.estimator != "monte_carlo", "correction.estimator", R"("monte_carlo")",
        R"("quadrature" or "taylor")");
}

/// It solves for the last layers of networks with one hidden layer, and starts from no values.
void check_least_squares(const Options& options) {
  const ModelOptions& model = options.model;
  const DriftOptions& drift = model.drift;
  ModelOptions plain;
  plain.latent_dim = model.latent_dim;
  if (drift.kind == "neural") plain.drift.kind = drift.kind;
  if (drift.hidden.size() == 1) plain.drift.hidden = drift.hidden;
  if (drift.activation == "tanh") plain.drift.activation = drift.activation;
  if (drift.weight_precision == 0) plain.drift.weight_precision = 0;
  if (model.diffusion.kind == "neural") plain.diffusion = {"neural", {}, model.diffusion.hidden};
  if (model.observation.kind == "gaussian") plain.observation.kind = "gaussian";
  if (model.observation.covariance == "diagonal") plain.observation.covariance = "diagonal";
  plain.observation.log_scale = model.observation.log_scale;
  plain.observation.readout = model.observation.readout;
  plain.observation.hidden = model.observation.hidden;
  auto allowed = deck_entries({{}, plain, {}, {}, {}, {}});
  std::string objection = drift.user                ? "a drift of your own"
                          : expects_counts(options) ? "counts"
                                                    : "";
  if (!options.posterior.kind.empty() && options.posterior.kind != "elements")
    objection = "posterior.kind";
  for (const auto& [key, value] : deck_entries({{}, model, {}, {}, {}, {}})) {
    if (allowed[key] != value) objection = key;
  }
  if (objection.empty()) return;
  refuse(R"(train.optimizer = "least_squares" fits networks of one tanh layer to smooth rows, and )"
         "cannot go with {}. Remove one.",
         objection);
}

/// The Gaussian process and the simulated posterior learn from draws.
void check_stochastic(const Options& options, bool learns) {
  const bool process = options.model.drift.kind == "gp";
  if (!process && options.posterior.kind != "simulated") return;
  const std::string_view family =
      process ? R"(model.drift.kind = "gp")" : R"(posterior.kind = "simulated")";
  const std::string& optimizer = options.train.optimizer;
  if (learns && !optimizer.empty() && optimizer != "adam")
    refuse(R"({} is trained by Adam. Remove train.optimizer = "{}".)", family, optimizer);
  if (process && options.train.precision == "single")
    refuse("{} needs double precision. Remove train.precision.", family);
  if (process && options.model.diffusion.kind == "neural")
    refuse("{} needs a constant diffusion. Remove model.diffusion.kind.", family);
}

void check_structure(const Options& options) {
  const ModelOptions& model = options.model;
  between("model.memory", model.memory, 0, 16);
  one_of("model.trend", model.trend, {"none", "level", "slope", "smooth"});
  one_of("model.regime", model.regime, {"steady", "transient", "growing"});
  for (const double period : model.periods.value_or(Numbers{})) positive("model.periods", period);
  for (const int count : model.harmonics) between("An entry of model.harmonics", count, 1, 64);
  if (model.harmonics.size() > 1 &&
      model.harmonics.size() != model.periods.value_or(Numbers{}).size()) {
    refuse("model.harmonics has {} numbers. Give one, or one for each of model.periods.",
           model.harmonics.size());
  }
  if (const std::string key = key_that_names_model(options); !key.empty()) {
    refuse(
        "model.memory, trend and periods are for a model of measured channels whose values are all "
        "learned, so they cannot go with {}. Remove it, or them.",
        key);
  }
}

}  // namespace

void validate(const Options& options, bool learns) {
  check(options.data);
  const ModelOptions& model = options.model;
  if (model.equations.empty()) {
    check(model);
    if (!model.parameters.empty() || !model.positive.empty() || !model.by_trial.empty() ||
        !options.data.inputs.doses.empty())
      refuse(
          "model.parameters, positive, by_trial and data.inputs.doses are for model.equations. Add "
          "those.");
  }
  check(options.posterior);
  check(options.correction);
  check(options.train);
  if (expects_counts(options)) check_counts(options);
  if (is_structured(options.model)) check_structure(options);
  if (options.model.drift.user && options.correction.degree > 1) {
    refuse(
        "correction.degree is {}, but a drift of your own gives first derivatives only. Set it to "
        "1 or 0.",
        options.correction.degree);
  }
  check_stochastic(options, learns);
  if (options.train.optimizer == "least_squares") check_least_squares(options);
  if (!options.train.optimizer.empty() && options.train.optimizer != "adam")
    check_deterministic(options.train, options.correction);
  at_least("checkpoint.every_seconds", options.checkpoint.every_seconds, 0);
}

}  // namespace hsde
