#include "inference/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "inference/fixed_times.hpp"
#include "inference/sizing.hpp"
#include "model/drift/terms.hpp"
#include "model/observation/ceiling.hpp"
#include "parallel/row_exchange.hpp"
#include "plan/data_moments.hpp"
#include "plan/data_review.hpp"
#include "plan/defaults.hpp"
#include "plan/leading_states.hpp"
#include "plan/operators.hpp"
#include "posterior/first_guess.hpp"

namespace hsde {
namespace {

/// Fetches the rows of the partition's segments, and the margin that a first guess reads.
void load_rows(Partition& partition, const Dataset& data, const Units& units) {
  partition.channels = units.channels.size();
  const auto& segments = partition.mesh.segments;
  if (!segments.empty()) {
    const Index margin = FirstGuess::reach(units.states.size(), partition.channels);
    partition.rows = {
        std::max<Index>(segments.front().rows.begin - margin, 0),
        std::min(segments.back().rows.end + margin, std::ssize(partition.trial_times->time))};
  }
  partition.values = data.fetch(partition.rows);
  for (Index i = 0; i < std::ssize(partition.values); ++i) {
    partition.values[i] = units.channels.to_internal(i % partition.channels, partition.values[i]);
  }
}

Index count_values(const Partition& partition) {
  Index count = 0;
  for (const Segment& segment : partition.mesh.segments) {
    for (Index row = segment.rows.begin; row < segment.rows.end; ++row) {
      for (Index d = 0; d < partition.channels; ++d)
        count += std::isnan(partition.value(row, d)) ? 0 : 1;
    }
  }
  return count;
}

void start_posterior(Problem& problem, const StartingPoint& start) {
  problem.posterior->start(problem.partition, start, problem.model->parameters,
                           problem.points->entries());
  problem.points->update_ghosts();
}

}  // namespace

Problem::Problem(const Dataset& dataset, Options resolved, const Units& units)
    : data(&dataset),
      options(std::move(resolved)),
      trial_times(trial_times_of(dataset, units.time)) {
  const MeshRule rule = mesh_rule(options.posterior);
  comm().together([&] {
    model = std::make_unique<Model>(options.model, units);
    pin_terms(*model, options.model,
              variable_names(options, dataset.channels(), dataset.inputs().names));
    posterior = make_posterior(options.posterior, *model);
    partition.mesh = cut_mesh(trial_times, rule, {});
  });
  bytes = check_size(*this);
  partition.trial_times = &trial_times;
  partition.mesh = cut_mesh(trial_times, rule, comm().local_range(segments()));
  load_rows(partition, dataset, units);
  values = comm().sum(count_values(partition));
  points.emplace(make_points());
}

std::unique_ptr<Problem> Problem::from_data(const Dataset& data, const Options& given) {
  const Index channels = std::ssize(data.channels());
  check_channels(channels);
  TrialTimes trial_times = trial_times_of(data, typical_gap(data.timeline()));
  std::optional<ChannelMeans> rows(std::in_place, data, trial_times);
  DataMoments moments = measure_moments(*rows, trial_times, data, given.posterior);
  trial_times.typical_gap = moments.typical_gap;
  Options options = with_defaults(given, trial_times, channels);
  check_values(data, options.model);
  if (has_ceiling(options.model.observation))
    measure_at_exposure(*rows, trial_times, data, moments);
  std::vector<std::string> warnings = review_data(*rows, data, moments, options.model);
  if (std::optional<int>& leading = options.model.drift.leading_states;
      !leading && !given.posterior.min_length) {
    leading = find_leading_states(*rows, std::ssize(trial_times.time), moments, options.model);
    if (leading) {
      warnings.push_back(fmt::format(
          "The later channels are functions of the first {}, so the drift makes them follow those. "
          "To free them, set model.drift.leading_states = {}.",
          *leading, channels));
    }
  }
  rows.reset();

  StartingPoint start = starting_point(options.model, moments, options.train.seed);
  auto problem = std::make_unique<Problem>(data, options, start.units);
  problem->warnings = std::move(warnings);
  ModelOptions first = options.model;
  if (first.drift.operators) data.comm().together([&] { read_operators(first, start); });
  problem->model->start(first, start);
  problem->samples_are_given = given.train.samples.has_value();
  add_times_for_spikes(*problem);
  start_posterior(*problem, start);
  return problem;
}

std::unique_ptr<Problem> Problem::from_model(const Dataset& data, const Options& given,
                                             const Model& fitted) {
  const TrialTimes trial_times = trial_times_of(data, fitted.units.time);
  Options options = with_defaults(given, trial_times, fitted.channels());
  options.model = given.model;  // its defaults were taken when it was fitted
  auto problem = std::make_unique<Problem>(data, options, fitted.units);
  StartingPoint start;
  start.units = fitted.units;
  start.center.assign(fitted.dim(), 0);
  fitted.likelihood->suggest_states(fitted.parameters, start);
  start_posterior(*problem, start);
  problem->model->parameters.copy_blocks(fitted.parameters);
  problem->model->parameters.fix_all();
  problem->samples_are_given = given.train.samples.has_value();
  add_times_for_spikes(*problem);
  return problem;
}

Index Problem::rows() const {
  Index count = 0;
  for (const Range trial : trial_times.trials) count += trial.size();
  return count;
}

Index Problem::point_numbers() const {
  Segment last;
  last.id = segments() - 1;
  last.trial = std::ssize(trial_times.trials) - 1;
  return posterior->points_of(last).end * posterior->point_size();
}

Stretch Problem::fetch(Range ids) const {
  Stretch stretch;
  stretch.partition.trial_times = &trial_times;
  stretch.partition.mesh = cut_mesh(trial_times, mesh_rule(options.posterior), ids);
  load_rows(stretch.partition, *data, model->units);
  const auto& wanted = stretch.partition.mesh.segments;
  const Index first = posterior->points_of(wanted.front()).begin;
  std::vector<Index> indices(posterior->points_of(wanted.back()).end - first);
  std::iota(indices.begin(), indices.end(), first);
  stretch.points = fetch_rows(comm(), points->entries().first(points->owned().size()),
                              posterior->point_size(), indices);
  return stretch;
}

Range Problem::owned_points() const {
  const auto& mine = partition.mesh.segments;
  if (mine.empty() || posterior->points_of(mine[0]).size() == 0) return {};
  return {posterior->points_of(mine.front()).begin,
          posterior->points_of(mine.back()).end - (mine.back().closes_trial ? 0 : 1)};
}

DistributedVector Problem::make_points() const {
  const Index owned = owned_points().size();
  return {comm(), owned, posterior->point_size(),
          owned > 0 && !partition.mesh.segments.back().closes_trial};
}

}  // namespace hsde
