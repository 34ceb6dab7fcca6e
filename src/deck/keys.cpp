#include "deck/keys.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/spelling.hpp"
#include "deck/deck.hpp"

namespace hsde {

std::vector<Key> keys_of(Options& options) {
  return {
      {"data.path", &options.data.path},
      {"data.time", &options.data.time},
      {"data.time_step", &options.data.time_step},
      {"data.time_format", &options.data.time_format},
      {"data.trial", &options.data.trial},
      {"data.channels", &options.data.channels},
      {"data.variable", &options.data.variable},
      {"data.value", &options.data.value},
      {"data.absent", &options.data.absent},
      {"data.bin", &options.data.bin},
      {"data.unit", &options.data.unit},
      {"data.start", &options.data.start},
      {"data.end", &options.data.end},
      {"data.exposure", &options.data.exposure},
      {"data.missing", &options.data.missing},
      {"data.transform", &options.data.transform},
      {"data.stride", &options.data.stride},
      {"data.windows", &options.data.windows},
      {"data.holdout", &options.data.holdout},
      {"data.holdout_trials", &options.data.holdout_trials},
      {"data.inputs.columns", &options.data.inputs.columns},
      {"data.inputs.path", &options.data.inputs.path},
      {"data.inputs.interpolation", &options.data.inputs.interpolation},
      {"data.inputs.stamped", &options.data.inputs.stamped},
      {"data.inputs.doses", &options.data.inputs.doses},
      {"data.encoding", &options.data.encoding},
      {"model.latent_dim", &options.model.latent_dim},
      {"model.fixed", &options.model.fixed},
      {"model.drift.kind", &options.model.drift.kind},
      {"model.drift.matrix", &options.model.drift.matrix},
      {"model.drift.offset", &options.model.drift.offset},
      {"model.drift.input_matrix", &options.model.drift.input_matrix},
      {"model.drift.hidden", &options.model.drift.hidden},
      {"model.drift.activation", &options.model.drift.activation},
      {"model.drift.weight_precision", &options.model.drift.weight_precision},
      {"model.drift.degree", &options.model.drift.degree},
      {"model.drift.energy_preserving", &options.model.drift.energy_preserving},
      {"model.drift.operators", &options.model.drift.operators},
      {"model.drift.sparse", &options.model.drift.sparse},
      {"model.drift.fixed_terms", &options.model.drift.fixed_terms},
      {"model.drift.excluded_terms", &options.model.drift.excluded_terms},
      {"model.drift.leading_states", &options.model.drift.leading_states},
      {"model.drift.inducing_points", &options.model.drift.inducing_points},
      {"model.diffusion.kind", &options.model.diffusion.kind},
      {"model.diffusion.scale", &options.model.diffusion.scale},
      {"model.diffusion.hidden", &options.model.diffusion.hidden},
      {"model.observation.kind", &options.model.observation.kind},
      {"model.observation.matrix", &options.model.observation.matrix},
      {"model.observation.offset", &options.model.observation.offset},
      {"model.observation.noise", &options.model.observation.noise},
      {"model.observation.covariance", &options.model.observation.covariance},
      {"model.observation.correlation", &options.model.observation.correlation},
      {"model.observation.link", &options.model.observation.link},
      {"model.observation.ceiling", &options.model.observation.ceiling},
      {"model.observation.dof", &options.model.observation.dof},
      {"model.observation.size", &options.model.observation.size},
      {"model.observation.trials", &options.model.observation.trials},
      {"model.observation.log_scale", &options.model.observation.log_scale},
      {"model.observation.readout", &options.model.observation.readout},
      {"model.observation.hidden", &options.model.observation.hidden},
      {"model.initial.mean", &options.model.initial.mean},
      {"model.initial.covariance", &options.model.initial.covariance},
      {"model.memory", &options.model.memory},
      {"model.trend", &options.model.trend},
      {"model.periods", &options.model.periods},
      {"model.harmonics", &options.model.harmonics},
      {"model.regime", &options.model.regime},
      {"model.shared_start", &options.model.shared_start},
      {"model.equations", &options.model.equations},
      {"model.parameters", &options.model.parameters},
      {"model.positive", &options.model.positive},
      {"model.by_trial", &options.model.by_trial},
      {"posterior.kind", &options.posterior.kind},
      {"posterior.degree", &options.posterior.degree},
      {"posterior.max_length", &options.posterior.max_length},
      {"posterior.min_length", &options.posterior.min_length},
      {"posterior.covariance", &options.posterior.covariance},
      {"posterior.block_size", &options.posterior.block_size},
      {"posterior.encoder_size", &options.posterior.encoder_size},
      {"posterior.hidden", &options.posterior.hidden},
      {"posterior.sharpness", &options.posterior.sharpness},
      {"posterior.max_step", &options.posterior.max_step},
      {"correction.degree", &options.correction.degree},
      {"correction.gauge", &options.correction.gauge},
      {"correction.estimator", &options.correction.estimator},
      {"correction.stein_order", &options.correction.stein_order},
      {"correction.samples", &options.correction.samples},
      {"correction.nodes", &options.correction.nodes},
      {"train.optimizer", &options.train.optimizer},
      {"train.steps", &options.train.steps},
      {"train.learning_rate", &options.train.learning_rate},
      {"train.schedule", &options.train.schedule},
      {"train.clip_norm", &options.train.clip_norm},
      {"train.kl_warmup", &options.train.kl_warmup},
      {"train.samples", &options.train.samples},
      {"train.batch", &options.train.batch},
      {"train.precision", &options.train.precision},
      {"train.seed", &options.train.seed},
      {"checkpoint.every_seconds", &options.checkpoint.every_seconds},
  };
}

namespace {

bool has(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::vector<std::string> table_names() {
  std::vector<std::string> tables;
  for (const std::string& key : deck_keys()) {
    for (auto table = table_of(key); !table.empty(); table = table_of(table)) {
      if (!has(tables, table)) tables.emplace_back(table);
    }
  }
  return tables;
}

std::string suggest(std::string_view unknown, std::vector<std::string> names) {
  const std::string_view table = table_of(unknown);
  std::vector<std::string> siblings;
  for (const std::string& name : names) {
    if (table_of(name) == table) siblings.emplace_back(leaf_of(name));
  }
  // Comparing last parts finds a right key in a wrong table. Siblings come first, to win ties.
  std::vector<std::string> leaves = siblings;
  for (const std::string& name : names) leaves.emplace_back(leaf_of(name));
  const std::string leaf = nearest(leaf_of(unknown), leaves);
  std::erase_if(names, [&](const std::string& name) {
    return leaf_of(name) != leaf || (has(siblings, leaf) && table_of(name) != table);
  });

  std::string advice = fmt::format("Did you mean {}?", fmt::join(names, " or "));
  if (!siblings.empty()) {
    advice += table.empty() ? " The tables are" : fmt::format(" [{}] has", table);
    advice += fmt::format(": {}.", fmt::join(siblings, ", "));
  }
  return advice;
}

}  // namespace

std::vector<std::string> deck_keys() {
  Options options;
  std::vector<std::string> names;
  for (const Key& key : keys_of(options)) names.emplace_back(key.name);
  return names;
}

std::string_view table_of(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return name.substr(0, dot == std::string_view::npos ? 0 : dot);
}

std::string_view leaf_of(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return name.substr(dot == std::string_view::npos ? 0 : dot + 1);
}

bool is_table(std::string_view name) {
  return has(table_names(), name);
}

std::string suggest_key(std::string_view unknown) {
  std::vector<std::string> names = deck_keys();
  for (std::string& table : table_names()) names.push_back(std::move(table));
  return suggest(unknown, std::move(names));
}

std::string suggest_table(std::string_view unknown) {
  return suggest(unknown, table_names());
}

}  // namespace hsde
