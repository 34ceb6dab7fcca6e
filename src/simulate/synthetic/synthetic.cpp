#include "simulate/synthetic/synthetic.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/fail.hpp"
#include "base/spelling.hpp"
#include "simulate/synthetic/system.hpp"

namespace hsde {
namespace {

using synthetic::Purpose;
using synthetic::RandomStream;
using synthetic::SystemKind;

// The limits turn a slip of the finger into a message, instead of a day's wait or a full disk.
constexpr Index most_states = 1'000'000;
constexpr Index most_values_a_trial = 100'000'000;
constexpr Index most_values = 10'000'000'000;
constexpr double most_updates_a_trial = 1e10;  // steps times states

SystemKind find_kind(const std::string& name) {
  for (const SystemKind& kind : synthetic::system_kinds()) {
    if (kind.defaults.system == name) return kind;
  }
  const std::vector<std::string> names = SyntheticData::systems();
  refuse("There is no system \"{}\". Did you mean \"{}\"? The systems are {}.", name,
         nearest(name, names), fmt::join(names, ", "));
}

SyntheticOptions with_defaults(SyntheticOptions options, const SyntheticOptions& defaults) {
  const auto fill = [&](auto member) {
    if (!(options.*member)) options.*member = defaults.*member;
  };
  fill(&SyntheticOptions::trials);
  fill(&SyntheticOptions::observations);
  fill(&SyntheticOptions::duration);
  fill(&SyntheticOptions::noise);
  fill(&SyntheticOptions::dimension);
  fill(&SyntheticOptions::rotation);
  fill(&SyntheticOptions::random_times);
  return options;
}

template <class Number>
void check_range(std::string_view name, Number value, Number least, Number most) {
  if (!(least <= value && value <= most)) {
    refuse("The {} is {}, but must be from {} to {}.", name, value, least, most);
  }
}

void validate(const SyntheticOptions& options, const SystemKind& kind) {
  const Index dimension = *options.dimension;
  if (kind.least_dimension > 0) {
    check_range("dimension", dimension, kind.least_dimension, most_states);
  } else if (dimension != *kind.defaults.dimension) {
    refuse("The dimension of {} is always {}. For another, use lorenz96.", options.system,
           *kind.defaults.dimension);
  }
  if (options.rotation && !kind.defaults.rotation) {
    refuse("{} has no rotation rate. Leave it out, or use ou_spiral.", options.system);
  }
  if (options.rotation) check_range("rotation rate", *options.rotation, -1e6, 1e6);
  check_range("noise", *options.noise, 0.0, 50.0);  // so that a log-normal value stays finite

  const double longest =
      kind.step > 0 ? most_updates_a_trial * kind.step / static_cast<double>(dimension) : 1e12;
  check_range("duration", *options.duration, 1e-12, std::round(longest));
  check_range<Index>("number of observations a trial", *options.observations, 1,
                     most_values_a_trial / dimension);
  check_range<Index>("number of trials", *options.trials, 1,
                     most_values / (dimension * *options.observations));
}

std::vector<double> observation_times(const SyntheticOptions& options, Index trial) {
  const Index count = *options.observations;
  std::vector<double> times(count);
  if (*options.random_times) {
    RandomStream random(options.seed, trial, Purpose::times);
    for (double& time : times) time = *options.duration * random.uniform();
    std::ranges::sort(times);
  } else {
    for (Index i = 1; i < count; ++i) {
      times[i] = *options.duration * static_cast<double>(i) / static_cast<double>(count - 1);
    }
  }
  return times;
}

void append_trial(synthetic::System& system, const SyntheticOptions& options, Index trial,
                  SyntheticTrials& data) {
  RandomStream path(options.seed, trial, Purpose::path);
  RandomStream noise(options.seed, trial, Purpose::noise);
  Series& series = data.series;
  std::vector<double> state(*options.dimension);
  system.start(state, path);
  double now = 0;
  for (const double time : observation_times(options, trial)) {
    system.advance(state, time - now, path);
    now = time;
    series.time.push_back(time);
    series.trial.push_back(std::ssize(series.trials));
    for (Index k = 0; k < std::ssize(state); ++k) {
      data.truth.push_back(system.observe(k, state[k], 0));
      series.values.push_back(system.observe(k, state[k], *options.noise * noise.normal()));
    }
  }
  series.trials.push_back(std::to_string(trial));
}

}  // namespace

SyntheticData::SyntheticData(const SyntheticOptions& options) {
  const SystemKind kind = find_kind(options.system);
  options_ = with_defaults(options, kind.defaults);
  validate(options_, kind);
  channels_ = kind.channels;
  for (Index k = std::ssize(channels_); k < *options_.dimension; ++k) {
    channels_.push_back(fmt::format("y{}", k + 1));
  }
}

std::vector<std::string> SyntheticData::systems() {
  std::vector<std::string> names;
  for (const SystemKind& kind : synthetic::system_kinds()) names.push_back(kind.defaults.system);
  return names;
}

SyntheticTrials SyntheticData::generate(Range trials) const {
  if (trials.begin < 0 || trials.size() < 0 || trials.end > *options_.trials) {
    throw std::out_of_range("SyntheticData::generate: no such trials");
  }
  const Index rows = trials.size() * *options_.observations;
  SyntheticTrials data;
  data.series.channels = channels_;
  data.series.time.reserve(rows);
  data.series.trial.reserve(rows);
  data.series.values.reserve(rows * *options_.dimension);
  data.truth.reserve(rows * *options_.dimension);

  const auto system = find_kind(options_.system).make(options_);
  for (Index trial = trials.begin; trial < trials.end; ++trial) {
    append_trial(*system, options_, trial, data);
  }
  return data;
}

}  // namespace hsde
