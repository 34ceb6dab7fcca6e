#include "deck/meaning.hpp"

#include <fmt/format.h>

#include "deck/deck.hpp"

namespace hsde {

std::string key_that_names_model(const Options& options) {
  if (options.model.drift.user) return "a drift of your own";
  if (!options.model.equations.empty()) return "model.equations";
  if (expects_counts(options) && is_structured(options.model)) return "counts";
  if (options.train.optimizer == "least_squares") return "train.optimizer";
  // What is left of the model, once all that leaves its structure open is taken out.
  Options rest;
  ModelOptions& model = rest.model = options.model;
  const std::string& posterior = options.posterior.kind;
  const bool structured = is_structured(model);
  if (structured) {
    const DriftOptions& drift = options.model.drift;
    const bool suits = drift.kind == "neural" ? posterior != "exact" : posterior != "elements";
    if (has_encoder(options.posterior) || !suits)
      return fmt::format(R"(posterior.kind = "{}")", posterior);
    if (drift.kind == "linear" || drift.kind == "neural") model.drift.kind.clear();
    model.latent_dim.reset();
    model.diffusion.kind = DiffusionOptions{}.kind;
    model.diffusion.hidden.reset();
    model.drift.hidden.clear();
    model.drift.activation.reset();
    model.drift.weight_precision.reset();
  } else if (!posterior.empty() && posterior != "exact") {
    return "posterior.kind";
  }
  const ModelOptions& kept = model;
  rest.model = ModelOptions{kept.latent_dim, kept.fixed,       kept.drift,
                            kept.diffusion,  kept.observation, kept.initial};
  ObservationOptions& law = model.observation;
  if (law.readout == "neural") return "model.observation.readout";
  law = {{}, law.matrix, law.offset, law.noise, {}, law.correlation};
  auto plain = deck_entries({});
  for (const auto& [key, value] : deck_entries(rest)) {
    if (plain[key] != value) return key;
  }
  return "";
}

bool has_encoder(const PosteriorOptions& posterior) {
  return posterior.kind == "amortized" || posterior.kind == "simulated";
}

bool expects_counts(const Options& options) {
  const auto& kind = options.model.observation.kind;
  return kind ? counts_by(*kind) : options.data.bin || options.data.exposure;
}

}  // namespace hsde
