#include "plan/structure.hpp"

#include <algorithm>
#include <array>

#include "deck/meaning.hpp"
#include "linalg/dense.hpp"
#include "plan/defaults.hpp"
#include "plan/observation_law.hpp"

namespace hsde {
namespace {

// In the order of the enumerators.
constexpr std::array trend_names{"none", "level", "slope", "smooth"};
constexpr std::array regime_names{"steady", "transient", "growing"};

template <class Kind>
std::optional<Kind> kind_named(const std::optional<std::string>& name, const auto& names) {
  if (!name) return {};
  return static_cast<Kind>(std::ranges::find(names, *name) - names.begin());
}

/// With every key that a later fit needs to find the same model with no search.
Options with_structure(Options options, const Structure& structure, const Units& units) {
  ModelOptions& model = options.model;
  model.latent_dim = static_cast<int>(StateLayout(structure, units.channels.size()).states);
  model.memory = static_cast<int>(structure.memory);
  model.trend = trend_names.at(static_cast<std::size_t>(structure.trend));
  model.regime = regime_names.at(static_cast<std::size_t>(structure.regime));
  model.shared_start = structure.shared_start;
  model.observation.covariance = structure.correlated_noise ? "full" : "diagonal";
  model.periods.emplace();
  model.harmonics.clear();
  for (const Cycle& cycle : structure.cycles) {
    model.periods->push_back(cycle.period * units.time);
    model.harmonics.push_back(static_cast<int>(cycle.harmonics));
  }
  return options;
}

/// The states that remain for the chain, once the trend and the cycles have theirs.
void fit_chain_to(Index states, Index channels, StructureConstraints& wanted) {
  Structure others{0, 1, wanted.trend.value_or(Trend::none)};
  const std::vector<Index> harmonics = wanted.harmonics.value_or(std::vector<Index>{1});
  for (const double period : wanted.periods.value_or(Numbers{})) {
    others.cycles.push_back({period, harmonics[harmonics.size() > 1 ? others.cycles.size() : 0]});
  }
  const Index left = states - StateLayout(others, channels).states;
  const Index memory = wanted.memory.value_or((left + channels - 1) / channels);
  if (memory == 0 ? left != 0 : left < memory || left % memory != 0 || left / memory > channels) {
    refuse(
        "model.latent_dim is {}, and the trend and the cycles take {} states. The rest must be "
        "model.memory times a number up to that of the channels. Change it, or leave it out.",
        states, states - left);
  }
  wanted.memory = memory;
  if (memory > 0) wanted.width = left / memory;
  wanted.trend = others.trend;
  wanted.periods = wanted.periods.value_or(Numbers{});
  if (!others.cycles.empty()) wanted.harmonics = harmonics;
}

}  // namespace

bool leaves_model_open(const Options& given, const Dataset& data) {
  const bool counts = has_counts(given, data);
  if (counts && is_structured(given.model)) {
    refuse(
        R"(model.memory, trend and periods are not for counts. Remove them, or set model.observation.kind = "gaussian".)");
  }
  const bool asked = is_structured(given.model) || given.posterior.kind == "exact";
  if (!key_that_names_model(given).empty()) return false;
  if (counts) return !asked;
  return asked || std::ssize(data.channels()) <= most_exact_channels ||
         looks_like_counts(given, data);
}

StructureConstraints constraints_of(const ModelOptions& model, const Units& units, bool dated) {
  StructureConstraints wanted;
  wanted.memory = model.memory;
  wanted.trend = kind_named<Trend>(model.trend, trend_names);
  wanted.regime = kind_named<Regime>(model.regime, regime_names);
  wanted.shared_start = model.shared_start;
  if (model.observation.covariance)
    wanted.correlated_noise = model.observation.covariance == "full";
  if (model.periods) wanted.periods = to_numbers(as_vector(*model.periods) / units.time);
  if (!model.harmonics.empty())
    wanted.harmonics.emplace(model.harmonics.begin(), model.harmonics.end());
  if (dated) wanted.likely_periods = {1 / units.time, 7 / units.time, 365.2425 / units.time};
  if (model.latent_dim) fit_chain_to(*model.latent_dim, units.channels.size(), wanted);
  return wanted;
}

Plan plan_linear(const Dataset& data, const Options& given, const Structure& structure,
                 const Units& units) {
  // Of how to train, only the steps apply.
  Options deck =
      with_structure({given.data, given.model, {}, {}, {}, given.checkpoint}, structure, units);
  deck.model.drift = {};
  deck.model.drift.kind = "linear";
  deck.model.diffusion.kind = "full";
  deck.posterior.kind = "exact";
  deck.train.steps = given.train.steps;
  deck.train.seed = given.train.seed;
  deck = with_defaults(deck, trial_times_of(data, units.time), units.channels.size());
  Units own = units;
  own.states = {Numbers(*deck.model.latent_dim, 0), Numbers(*deck.model.latent_dim, 1)};
  return Plan({given, deck, own, data.channels(), data.inputs().names});
}

Proposal propose_network(const Dataset& data, const Options& given, const Structure& structure,
                         const Units& units) {
  Options options = with_structure(given, structure, units);
  options.model.drift.kind = "neural";
  Proposal proposal = propose_fit(data, options);
  Units& own = proposal.start.units;
  const Index states = own.states.size();
  own = {own.time, units.channels, {Numbers(states, 0), Numbers(states, 1)}, units.inputs};
  proposal.plan =
      Plan({given, proposal.plan.recipe.deck, own, data.channels(), data.inputs().names});
  return proposal;
}

}  // namespace hsde
