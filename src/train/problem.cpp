#include "train/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "model/ceiling.hpp"
#include "model/terms.hpp"
#include "parallel/row_exchange.hpp"
#include "posterior/first_guess.hpp"
#include "train/data_moments.hpp"
#include "train/data_review.hpp"
#include "train/defaults.hpp"
#include "train/fixed_times.hpp"
#include "train/leading_states.hpp"
#include "train/operators.hpp"
#include "train/sizing.hpp"

namespace hsde {
namespace {

/// Fetches the rows of the share's segments, and the margin that a first guess reads.
void load_rows(Share& share, const Dataset& data, const Units& units) {
  share.channels = units.channels.size();
  const auto& segments = share.mesh.segments;
  if (!segments.empty()) {
    const Index margin = FirstGuess::reach(units.states.size(), share.channels);
    share.rows = {std::max<Index>(segments.front().rows.begin - margin, 0),
                  std::min(segments.back().rows.end + margin, std::ssize(share.schedule->time))};
  }
  share.values = data.fetch(share.rows);
  for (Index i = 0; i < std::ssize(share.values); ++i) {
    share.values[i] = units.channels.to_internal(i % share.channels, share.values[i]);
  }
}

Index count_values(const Share& share) {
  Index count = 0;
  for (const Segment& segment : share.mesh.segments) {
    for (Index row = segment.rows.begin; row < segment.rows.end; ++row) {
      for (Index d = 0; d < share.channels; ++d) count += std::isnan(share.value(row, d)) ? 0 : 1;
    }
  }
  return count;
}

void start_posterior(Problem& problem, const StartingPoint& start) {
  problem.posterior->start(problem.share, start, problem.model->parameters,
                           problem.points->entries());
  problem.points->update_ghosts();
}

}  // namespace

Problem::Problem(const Dataset& dataset, Options resolved, const Units& units)
    : data(&dataset), options(std::move(resolved)), schedule(schedule_of(dataset, units.time)) {
  const MeshRule rule = mesh_rule(options.posterior);
  comm().together([&] {
    model = std::make_unique<Model>(options.model, units);
    pin_terms(*model, options.model,
              variable_names(options, dataset.channels(), dataset.inputs().names));
    posterior = make_posterior(options.posterior, *model);
    share.mesh = cut_mesh(schedule, rule, {});
  });
  bytes = check_size(*this);
  share.schedule = &schedule;
  share.mesh = cut_mesh(schedule, rule, comm().share_of(segments()));
  load_rows(share, dataset, units);
  values = comm().sum(count_values(share));
  points.emplace(make_points());
}

std::unique_ptr<Problem> Problem::from_data(const Dataset& data, const Options& given) {
  const Index channels = std::ssize(data.channels());
  check_channels(channels);
  Schedule schedule = schedule_of(data, typical_gap(data.timeline()));
  std::optional<ChannelMeans> rows(std::in_place, data, schedule);
  DataMoments moments = measure_moments(*rows, schedule, data, given.posterior);
  schedule.typical_gap = moments.typical_gap;
  Options options = with_defaults(given, schedule, channels);
  check_values(data, options.model);
  if (has_ceiling(options.model.observation)) measure_at_exposure(*rows, schedule, data, moments);
  std::vector<std::string> warnings = review_data(*rows, data, moments, options.model);
  if (std::optional<int>& leading = options.model.drift.leading_states;
      !leading && !given.posterior.min_length) {
    leading = find_leading_states(*rows, std::ssize(schedule.time), moments, options.model);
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
  const Schedule schedule = schedule_of(data, fitted.units.time);
  Options options = with_defaults(given, schedule, fitted.channels());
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
  for (const Range trial : schedule.trials) count += trial.size();
  return count;
}

Index Problem::point_numbers() const {
  Segment last;
  last.id = segments() - 1;
  last.trial = std::ssize(schedule.trials) - 1;
  return posterior->points_of(last).end * posterior->point_size();
}

Stretch Problem::fetch(Range ids) const {
  Stretch stretch;
  stretch.share.schedule = &schedule;
  stretch.share.mesh = cut_mesh(schedule, mesh_rule(options.posterior), ids);
  load_rows(stretch.share, *data, model->units);
  const auto& wanted = stretch.share.mesh.segments;
  const Index first = posterior->points_of(wanted.front()).begin;
  std::vector<Index> indices(posterior->points_of(wanted.back()).end - first);
  std::iota(indices.begin(), indices.end(), first);
  stretch.points = fetch_rows(comm(), points->entries().first(points->owned().size()),
                              posterior->point_size(), indices);
  return stretch;
}

Range Problem::owned_points() const {
  const auto& mine = share.mesh.segments;
  if (mine.empty() || posterior->points_of(mine[0]).size() == 0) return {};
  return {posterior->points_of(mine.front()).begin,
          posterior->points_of(mine.back()).end - (mine.back().closes_trial ? 0 : 1)};
}

DistributedVector Problem::make_points() const {
  const Index owned = owned_points().size();
  return {comm(), owned, posterior->point_size(),
          owned > 0 && !share.mesh.segments.back().closes_trial};
}

}  // namespace hsde
