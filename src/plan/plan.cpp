#include "plan/plan.hpp"

#include "base/choice.hpp"
#include "base/fail.hpp"
#include "deck/meaning.hpp"
#include "model/drift/terms.hpp"
#include "model/mechanism/equation_system.hpp"
#include "plan/starting_values.hpp"

namespace hsde {
namespace {

DriftSpec spec_of(const DriftOptions& drift, int dim) {
  const MlpSpec network{
      drift.hidden,
      choose<Activation>("model.drift.activation", drift.activation.value_or("tanh"),
                         {{"tanh", Activation::tanh},
                          {"softplus", Activation::softplus},
                          {"silu", Activation::silu}}),
      drift.weight_precision};
  const PolynomialSpec polynomial{
      drift.degree.value_or(0), drift.weight_precision, drift.energy_preserving == true,
      drift.sparse == true,     drift.fixed_terms,      drift.excluded_terms};
  return choose<DriftSpec>(
      "model.drift.kind", drift.kind,
      {{"linear", LinearSpec{}},
       {"mlp", network},
       {"neural", NeuralSpec{network, std::min(dim, drift.leading_states.value_or(dim))}},
       {"polynomial", polynomial},
       {"gp", GpSpec{drift.inducing_points.value_or(0)}},
       {"user", UserSpec{drift.user}}});
}

LikelihoodSpec spec_of(const ObservationOptions& observation) {
  using enum NoiseSpec::Law;
  using enum CountSpec::Law;
  const bool ceiling = observation.link == "logistic";
  const auto spec = choose<LikelihoodSpec>(
      "model.observation.kind", observation.kind.value_or("gaussian"),
      {{"gaussian", NoiseSpec{observation.covariance == "full" ? correlated : gaussian}},
       {"student_t", NoiseSpec{student_t}},
       {"poisson", CountSpec{poisson, ceiling}},
       {"negative_binomial", CountSpec{negative_binomial, ceiling}},
       {"binomial", CountSpec{binomial, true}}});
  if (observation.link && std::holds_alternative<NoiseSpec>(spec)) {
    refuse(R"(model.observation.link and ceiling are for counts. Remove them, or set )"
           R"(model.observation.kind = "poisson".)");
  }
  return spec;
}

TrainSpec spec_of(const Options& deck, const Options& given) {
  const TrainOptions& train = deck.train;
  TrainSpec spec{
      DeterministicSpec{train.optimizer == "natural", !given.train.samples},
      train.steps,
      train.samples.value_or(0),
      train.batch,
      train.precision == "single" ? Precision::single_precision : Precision::double_precision,
      train.seed};
  if (train.optimizer == "adam") {
    spec.optimizer = AdamSpec{train.learning_rate.value_or(0), train.schedule == "cosine",
                              train.clip_norm, train.kl_warmup};
  }
  // A bound that is cut short, or loose on purpose, is left as it was asked for.
  const bool tight = !has_encoder(deck.posterior) && deck.correction.degree > 0;
  spec.regresses = train.optimizer == "least_squares";
  spec.finishes =
      tight && train.steps != 0 && deck.model.drift.kind != "gp" &&
      (!given.train.steps || train.optimizer == "natural" || !deck.model.equations.empty());
  spec.refines = tight && !spec.regresses && !given.posterior.degree && !given.train.samples;
  return spec;
}

/// Whether C = I and b = 0, for good.
bool reads_out_states(const ModelOptions& model, Index channels) {
  const auto& given = model.observation;
  return *model.latent_dim == channels && !starts_from_components(model, channels) &&
         is_fixed(model, "observation.matrix") && is_fixed(model, "observation.offset") &&
         as_vector(given.offset).isZero(0) &&
         (given.matrix.empty() ||
          given_matrix(given.matrix, channels, channels, "model.observation.matrix").isIdentity(0));
}

std::vector<std::string> variable_names(const Recipe& recipe) {
  const ModelOptions& model = recipe.deck.model;
  if (!model.equations.empty()) return {};
  const std::string transform =
      counts_by(model.observation.kind) ? "log" : recipe.deck.data.transform;
  const bool are_channels =
      reads_out_states(model, std::ssize(recipe.channels)) && model.observation.link != "logistic";
  std::vector<std::string> names;
  for (Index k = 0; k < *model.latent_dim; ++k) {
    std::string name = are_channels ? recipe.channels[k] : fmt::format("x{}", k + 1);
    if (are_channels && transform != "none") name = fmt::format("{}({})", transform, name);
    if (are_channels && recipe.units.channels.is_log(k)) name = fmt::format("log({})", name);
    names.push_back(std::move(name));
  }
  names.insert(names.end(), recipe.inputs.begin(), recipe.inputs.end());
  return names;
}

}  // namespace

ModelSpec spec_of(const ModelOptions& model) {
  if (!model.equations.empty()) return {};  // the Plan adds them
  const auto free = [&](std::string_view name) { return !is_fixed(model, name); };
  return {*model.latent_dim,
          spec_of(model.drift, *model.latent_dim),
          choose<DiffusionKind>("model.diffusion.kind", model.diffusion.kind,
                                {{"diagonal", DiffusionKind::diagonal},
                                 {"full", DiffusionKind::full},
                                 {"neural", DiffusionKind::neural}}),
          spec_of(model.observation),
          {free("drift.matrix"), free("drift.offset"), free("drift.input_matrix"),
           free("drift.network"), free("drift.terms"), free("drift"), free("diffusion.scale"),
           free("observation.matrix"), free("observation.offset"), free("observation.noise"),
           free("observation.ceiling"), free("initial.mean"), free("initial.covariance"),
           free("observation.dof"), free("observation.size"), free("observation.network")},
          false,
          model.diffusion.hidden.value_or(0),
          model.observation.hidden.value_or(0)};
}

PosteriorSpec spec_of(const PosteriorOptions& posterior, const ModelSpec& model) {
  const std::string covariance = posterior.covariance.value_or("full");
  const Index block_size = covariance == "full" ? model.dim : posterior.block_size.value_or(1);
  if (block_size < model.dim && model.diffusion == DiffusionKind::full) {
    refuse(R"(posterior.covariance = "{}" needs a diagonal diffusion. Set it to "full", or )"
           R"(model.diffusion.kind to "diagonal".)",
           covariance);
  }
  const MeshRule mesh{posterior.min_length.value_or(HUGE_VAL),
                      posterior.max_length.value_or(HUGE_VAL)};
  return choose<PosteriorSpec>(
      "posterior.kind", posterior.kind,
      {{"elements", ElementSpec{posterior.degree.value_or(0), block_size, mesh}},
       {"amortized",
        AmortizedSpec{posterior.encoder_size, posterior.hidden, posterior.sharpness.value_or(0)}},
       {"simulated",
        SimulatedSpec{posterior.encoder_size, posterior.hidden, posterior.max_step.value_or(0)}}});
}

CorrectionSpec spec_of(const CorrectionOptions& correction) {
  return {correction.degree,
          choose<Gauge>("correction.gauge", correction.gauge,
                        {{"sqrt", Gauge::sqrt}, {"symmetric", Gauge::symmetric}}),
          choose<Estimator>("correction.estimator", correction.estimator.value_or("monte_carlo"),
                            {{"monte_carlo", Estimator::monte_carlo},
                             {"quadrature", Estimator::quadrature},
                             {"taylor", Estimator::taylor}}),
          correction.stein_order,
          correction.samples,
          correction.nodes};
}

Plan::Plan(Recipe from)
    : recipe(std::move(from)),
      transform(recipe.deck.data.transform),
      model(spec_of(recipe.deck.model)),
      correction(spec_of(recipe.deck.correction)),
      train(spec_of(recipe.deck, recipe.given)),
      variables(variable_names(recipe)) {
  if (!recipe.deck.model.equations.empty()) {
    model.equations = std::make_shared<const EquationSystem>(recipe.deck.model, recipe.channels,
                                                             recipe.inputs, recipe.units.channels);
    model.dim = recipe.units.states.size();
    recipe.units.states.log_scale = model.equations->state_units(recipe.units.channels).log_scale;
    return;
  }
  model.exact = recipe.deck.posterior.kind == "exact";
  if (!model.exact) {
    posterior = spec_of(recipe.deck.posterior, model);
    if (recipe.refined_degree && elements() != nullptr)
      std::get<ElementSpec>(*posterior).degree = *recipe.refined_degree;
  } else if (!std::holds_alternative<LinearSpec>(model.drift) || model.has_counts() ||
             model.diffusion == DiffusionKind::neural || model.readout_units > 0 ||
             (model.has_heavy_tails() && !is_structured(recipe.deck.model))) {
    refuse(R"(posterior.kind = "exact" needs model.drift.kind = "linear" and Gaussian channels, )"
           "with a constant diffusion and a linear read-out. Remove it.");
  }
}

std::unique_ptr<Model> Plan::make_model(std::unique_ptr<Posterior>* family) const {
  auto made = std::make_unique<Model>(model, recipe.units);
  if (const PolynomialSpec* polynomial = model.polynomial())
    pin_terms(*made, *polynomial, variables);
  std::unique_ptr<Posterior> its_posterior =
      posterior ? make_posterior(*posterior, *made) : nullptr;
  if (family != nullptr) *family = std::move(its_posterior);
  if (recipe.inferred || train.regresses) made->parameters.fix_all();
  return made;
}

}  // namespace hsde
