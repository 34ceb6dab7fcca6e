#include "base/spelling.hpp"
#include "deck/deck.hpp"
#include "model/mechanism/equation_system.hpp"
#include "plan/channel_means.hpp"
#include "plan/defaults.hpp"
#include "plan/propose.hpp"

namespace hsde {
namespace {

void check_idle_keys(const Options& given) {
  if (given.model.drift.user) refuse("Give either model.equations or a drift of your own.");
  Options rest{{}, given.model, given.posterior, given.correction, given.train, {}};
  rest.data.transform = given.data.transform;
  rest.data.exposure = given.data.exposure;
  if (rest.model.drift.kind == "neural") rest.model.drift.kind.clear();
  auto usual = deck_entries({});
  for (const char* key : {"model.equations", "model.parameters", "model.positive", "model.fixed",
                          "model.by_trial", "train.steps", "train.seed"})
    usual[key] = deck_entries(rest)[key];
  for (const auto& [key, value] : deck_entries(rest)) {
    if (value != usual[key])
      refuse("{} does not go with model.equations, which are the whole model. Remove it.", key);
  }
}

Standardization channel_units(const ChannelMeans& rows) {
  Standardization units{rows.mean(0, [](const Neighbourhood& y) { return number_in(y.value); }),
                        {}};
  units.scale = rows.mean(0, [&](const Neighbourhood& y) {
    return std::pow(number_in(y.value) - units.center[y.channel], 2);
  });
  for (double& scale : units.scale) scale = scale > 0 ? std::sqrt(scale) : 1;
  return units;
}

/// An input keeps its scale, and is centred on the mean of its knots.
Standardization input_units(const Inputs& inputs) {
  Standardization units{Numbers(inputs.size(), 0), Numbers(inputs.size(), 1)};
  double knots = 0;
  for (const InputTrack& track : inputs.tracks) {
    knots += static_cast<double>(track.time.size());
    for (std::size_t n = 0; n < track.values.size(); ++n)
      units.center[n % units.center.size()] += track.values[n];
  }
  for (double& center : units.center) center /= std::max(knots, 1.0);
  return units;
}

}  // namespace

void check_laws(const Dataset& data, const EquationSystem& system) {
  const Index channels = std::ssize(system.laws);
  const Range mine = data.comm().local_range(std::ssize(data.timeline().time));
  const Numbers cells = data.fetch(mine);
  data.comm().together([&] {
    for (Index n = 0; n < std::ssize(cells); ++n) {
      const LawKind kind = system.laws[n % channels].kind;
      const double y = cells[n];
      const bool fits = is_of_counts(kind) ? y >= 0 && y == std::round(y)
                                           : kind != LawKind::lognormal || number_in(y) > 0;
      if (fits || is_absent(y)) continue;
      refuse(
          "{} is {}, and its law needs a {}. Correct it, list it in data.missing, or choose "
          "another law.",
          data.describe_cell(mine.begin + n / channels, n % channels),
          std::isnan(y) ? "censored" : fmt::to_string(y),
          is_of_counts(kind) ? "count" : "positive value");
    }
  });
}

Proposal propose_mechanism(const Dataset& data, const Options& given) {
  check_idle_keys(given);
  const TrialTimes trial_times = trial_times_of(data, typical_gap(data.timeline()));
  Units units{trial_times.typical_gap,
              channel_units(ChannelMeans(data, trial_times)),
              {},
              input_units(data.inputs())};
  const EquationSystem system(given.model, data.channels(), data.inputs().names, units.channels);
  check_laws(data, system);
  if (system.effects() > 0 && trial_times.trials.size() < 2)
    refuse("model.by_trial needs several trials, and there is one. Set data.trial, or remove it.");
  units.states = system.state_units(units.channels);

  Proposal proposal{Plan({given, with_defaults(given, trial_times, units.channels.size()), units,
                          data.channels(), data.inputs().names}),
                    {}};
  std::vector<std::string> undeclared;
  for (const Unknown& unknown : system.unknowns) {
    if (!unknown.is_declared) undeclared.push_back(unknown.text);
  }
  if (!undeclared.empty()) {
    proposal.warnings.push_back(fmt::format(
        "Taken for parameters, as no state or column has their names: {}.", first_few(undeclared)));
  }
  return proposal;
}

}  // namespace hsde
