#include "inference/problem.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "filter/row_review.hpp"
#include "inference/mechanism/mechanism_loss.hpp"
#include "inference/process_updates.hpp"
#include "linear/smoother.hpp"
#include "parallel/row_exchange.hpp"
#include "plan/channel_means.hpp"
#include "plan/defaults.hpp"
#include "plan/least_squares.hpp"
#include "plan/screening.hpp"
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

void regress_model(Problem& problem) {
  Model& model = *problem.model;
  if (const Index most = SmoothStates::most_states(model.channels()); model.dim() > most)
    refuse("Least squares can read {} states off these channels. Lower model.latent_dim.", most);
  const SmoothStates known(*problem.data, model.units, model.dim());
  if (!known.are_smooth() || !has_enough_rows(model, known)) {
    refuse(R"(train.optimizer = "least_squares" needs smooth, whole rows: three for each of )"
           "model.drift.hidden, and a dozen to a turn. Remove it.");
  }
  fit_by_least_squares(model, known, problem.plan.train.seed);
  constexpr double margin = 0.5;
  const auto states = known.variables.leftCols(model.dim()).array();
  model.drift->confine(model.parameters, {to_numbers(states.colwise().minCoeff() - margin),
                                          to_numbers(states.colwise().maxCoeff() + margin)});
}

}  // namespace

Problem::Problem(const Dataset& dataset, Plan its_plan)
    : data(&dataset),
      plan(std::move(its_plan)),
      trial_times(trial_times_of(dataset, plan.recipe.units.time)) {
  comm().together([&] {
    model = plan.make_model(&posterior);
    if (posterior) partition.mesh = cut_mesh(trial_times, mesh_rule(*plan.posterior), {});
  });
  bytes = check_size(*this);
  partition.trial_times = &trial_times;
  if (posterior) {
    partition.mesh =
        cut_mesh(trial_times, mesh_rule(*plan.posterior), comm().local_range(segments()));
    load_rows(partition, dataset, model->units);
  }
  ChannelMeans(dataset, trial_times).for_each_cell([&](const Neighbourhood& y) {
    values += is_absent(y.value) ? 0 : 1;
  });
  values = comm().sum(values);
  points.emplace(make_points());
}

void Problem::start(const Proposal& proposal, const Model* fitted) {
  if (fitted == nullptr) model->start(proposal.given_values, proposal.start);
  StartingPoint first_guess = proposal.start;
  if (fitted == nullptr && plan.train.regresses) {
    regress_model(*this);
    model->likelihood->suggest_states(model->parameters, first_guess);
  }
  if (posterior) {
    const bool is_irregular = &regular_rows() != data;
    if (is_irregular) load_rows(partition, regular_rows(), model->units);
    posterior->start(partition, first_guess, model->parameters, points->entries());
    if (fitted == nullptr) place_process(*this, first_guess);
    if (is_irregular) load_rows(partition, *data, model->units);
  }
  points->update_ghosts();
  if (fitted == nullptr) return;
  model->parameters.copy_blocks(fitted->parameters);
  // Offsets are laid out as the parameters, of which another family of posteriors has others.
  if (fitted->uncertainty.offsets.size() == 0 ||
      fitted->parameters.size() == model->parameters.size())
    model->uncertainty = fitted->uncertainty;
}

const Dataset& Problem::regular_rows() {
  if (!regular_ && needs_stand_ins(*model, *data))
    regular_ = Screening(*data, model->units.channels.log_scale)
                   .regular_rows(plan.model.has_heavy_tails());
  return regular_ ? *regular_ : *data;
}

Numbers Problem::copy_points() const {
  const Entries entries = points->entries();
  return {entries.begin(), entries.begin() + points->owned().size()};
}

void Problem::set_points(const Numbers& owned) {
  std::ranges::copy(owned, points->entries().begin());
  points->update_ghosts();
}

Index Problem::rows() const {
  Index count = 0;
  for (const Range trial : trial_times.trials) count += trial.size();
  return count;
}

Index Problem::point_numbers() const {
  if (!posterior) return 0;
  Segment last;
  last.id = segments() - 1;
  last.trial = std::ssize(trial_times.trials) - 1;
  return posterior->points_of(last).end * posterior->point_size();
}

double Problem::simulated_steps() const {
  if (plan.simulated() == nullptr) return 0;
  double most = 0;
  for (const Range rows : trial_times.trials) {
    const double span = trial_times.time[rows.end - 1] - trial_times.time[rows.begin];
    most = std::max(most, span / plan.simulated()->step + static_cast<double>(rows.size()));
  }
  return most;
}

MeshStretch Problem::fetch(Range ids) const {
  MeshStretch stretch;
  stretch.partition.trial_times = &trial_times;
  stretch.partition.mesh = cut_mesh(trial_times, mesh_rule(*plan.posterior), ids);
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
  return {comm(), owned, point_size(), owned > 0 && !partition.mesh.segments.back().closes_trial};
}

PosteriorTable Problem::tabulate() const {
  if (model->mechanism) return tabulate_mechanism(*model, *data);
  PosteriorTable table =
      posterior ? hsde::tabulate(*model, *posterior, partition, points->entries())
      : needs_stand_ins(*model, *data) ? smooth(*model, rows_to_smooth(*model, *data))
                                       : smooth(*model, *data);
  const std::vector<Trial>& trials = data->timeline().trials;
  std::vector<std::int64_t> number;
  for (Index n = 0; n < std::ssize(trials); ++n) {
    if (trials[n].fitted.size() > 0) number.push_back(n);
  }
  for (std::int64_t& trial : table.trial) trial = number[trial];
  return table;
}

}  // namespace hsde
