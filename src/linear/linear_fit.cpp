#include "linear/linear_fit.hpp"

#include <algorithm>
#include <cmath>

#include "linear/fit_starts.hpp"
#include "linear/saved_numbers.hpp"

namespace hsde {
namespace {

constexpr Index most_fit_steps = 5000;

RowCount count_fitted_rows(const Timeline& timeline, const Units& units) {
  RowCount count;
  for (const Trial& trial : timeline.trials) {
    const Range rows = trial.fitted;
    if (rows.size() == 0) continue;
    count.rows += static_cast<double>(rows.size());
    count.trials += 1;
    count.duration += (timeline.time[rows.end - 1] - timeline.time[rows.begin]) / units.time;
  }
  return count;
}

/// The first rows of some trials, evenly spread over all. Collective.
std::vector<TrialRows> fetch_race_part(const Dataset& data, const Units& units,
                                       const RowCount& count) {
  constexpr double wanted_rows = 4000;
  const double share = std::min(1.0, wanted_rows / count.rows);
  // Trials may differ, so a few beginnings tell more than one long one.
  const double trials = std::max(std::ceil(share * count.trials), std::min(count.trials, 4.0));
  const double length = std::min(1.0, share * count.trials / trials);
  std::vector<Trial> chosen;
  double seen = 0;
  for (Trial trial : data.timeline().trials) {
    if (trial.fitted.size() == 0) continue;
    if (seen++ * trials < static_cast<double>(chosen.size()) * count.trials) continue;
    const double rows = std::ceil(length * static_cast<double>(trial.fitted.size()));
    trial.fitted.end = trial.fitted.begin + static_cast<Index>(std::min(rows, wanted_rows));
    trial.held_out = {trial.fitted.end, trial.fitted.end};
    chosen.push_back(std::move(trial));
  }
  const Dataset part = data.with_trials(chosen);
  std::vector<TrialRows> rows;
  for (Index n = 0; n < std::ssize(chosen); ++n) {
    rows.push_back(std::move(fetch_trials(part, units, {n, n + 1}).front()));
    rows.back().forcing = forcing_of(data, chosen[n], units);  // `part` does not last
  }
  return rows;
}

}  // namespace

LinearFit::LinearFit(Model& model, const Dataset& data)
    : model_(&model),
      comm_(&data.comm()),
      count_(count_fitted_rows(data.timeline(), model.units)),
      coordinates_(model, count_),
      whole_(data, model.units),
      part_(fetch_race_part(data, model.units, count_)),
      part_likelihood_(part_, model.inputs()) {
  Index part_values = 0;
  for (const TrialRows& trial : part_) part_values += (!trial.values.array().isNaN()).count();
  part_weight_ = static_cast<double>(whole_.values()) / static_cast<double>(part_values);

  const SystemLayout& layout = coordinates_.layout();
  const std::span<const double> own = model.parameters.values();
  const auto enter = [&](std::span<const double> values) {
    const Vector point = coordinates_.point_of(values);
    const auto same = [&](const Bfgs& start) { return start.point() == point; };
    if (point.allFinite() && std::ranges::none_of(starts_, same)) {
      starts_.push_back(coordinates_.minimizer(point));
    }
  };
  enter(own);
  const Vector center = as_matrix(model.parameters[layout.broad_mean]);
  for (const LinearSystem& system : other_starts(layout.read(own), center, part_)) {
    Numbers values(own.begin(), own.end());
    layout.write(system, values);
    enter(values);
  }
  if (starts_.empty()) fail(Failure::numerical, "The model's starting values are not finite.");

  // A large model is well determined or hopeless, and each of its starts costs much.
  const Index all = std::ssize(starts_);
  rounds_ = coordinates_.size() <= 200 ? std::vector<Round>{{all, 30}, {4, 120}, {2, 400}}
                                       : std::vector<Round>{{all, 3}, {2, 25}};
}

void LinearFit::iterate_starts() {
  const SmoothLoss loss = [&](const Vector& point, Vector& gradient) {
    const auto of_part = std::bind_front(&KalmanLikelihood::evaluate, &part_likelihood_);
    return coordinates_.evaluate(of_part, part_weight_, point, gradient);
  };
  std::vector<Bfgs*> running;
  for (Bfgs& start : starts_) {
    if (!start.finished()) running.push_back(&start);
  }
  const Range mine = comm_->local_range(std::ssize(running));
  NumberWriter writer;
  comm_->together([&] {
    for (Index n = mine.begin; n < mine.end; ++n) {
      running[n]->iterate(loss);
      if (comm_->size() > 1) writer(running[n]->save());
    }
  });
  if (comm_->size() == 1) return;
  const Numbers all = comm_->concatenate(writer.numbers);
  NumberReader reader(all);
  for (Bfgs* start : running) {
    Numbers saved;
    reader(saved);
    start->restore(saved);
  }
}

void LinearFit::end_round() {
  std::ranges::stable_sort(starts_, {}, &Bfgs::loss);
  if (++round_ < std::ssize(rounds_)) {
    starts_.resize(std::min(std::ssize(starts_), rounds_[round_].starts));
    return;
  }
  starts_.resize(1);
  // If the part was everything, the winner keeps what it has learned of the curvature.
  if (part_weight_ != 1) starts_[0] = coordinates_.minimizer(starts_[0].point());
}

double LinearFit::step() {
  if (round_ < std::ssize(rounds_)) {
    iterate_starts();
    ++steps_;
    while (round_ < std::ssize(rounds_) &&
           (steps_ >= rounds_[round_].end || std::ranges::all_of(starts_, &Bfgs::finished))) {
      end_round();
    }
  } else if (!finished()) {
    ++steps_;
    starts_[0].iterate(whole_loss());
    check_progress();
  }
  if (leader().evaluations() == 0) starts_[0].iterate(whole_loss());
  if (finished() && !coordinates_.starts_stationary) try_stationary_start();
  if (!std::isfinite(leader().loss())) {
    fail(Failure::numerical,
         "The Kalman filter broke down from every start. Check the values that the deck gives for "
         "the drift, the diffusion and the noise.");
  }
  publish();
  return leader().loss() + whole_.unit_loss();
}

// A few trials say little of the initial law. It is the stationary one, unless a law of its own
// gains a nat for each of its parameters.
void LinearFit::try_stationary_start() {
  const auto price = static_cast<double>(coordinates_.initial_count());
  if (price == 0) return;
  Bfgs tied = coordinates_.minimizer(starts_[0].point());
  coordinates_.starts_stationary = true;
  tied.iterate(whole_loss());
  coordinates_.starts_stationary = tied.loss() < starts_[0].loss() + price;
  if (coordinates_.starts_stationary) starts_[0] = tied;
}

// Where the optimum is at infinity, as when a state turns into white noise, the gains never end,
// but they are soon far too small for the data to tell.
void LinearFit::check_progress() {
  constexpr Index window = 200;
  constexpr double least_gain = 0.2;
  if (steps_ % window != 0) return;
  creeping_ = marked_loss_ - leader().loss() < least_gain;
  marked_loss_ = leader().loss();
}

SmoothLoss LinearFit::whole_loss() {
  return [this](const Vector& point, Vector& gradient) {
    const auto of_whole = std::bind_front(&DistributedLikelihood::evaluate, &whole_);
    return coordinates_.evaluate(of_whole, 1, point, gradient);
  };
}

const Bfgs& LinearFit::leader() const {
  return *std::ranges::min_element(starts_, {}, &Bfgs::loss);
}

void LinearFit::publish() {
  std::ranges::copy(coordinates_.values_at(leader().point()), model_->parameters.values().begin());
}

bool LinearFit::finished() const {
  return round_ == std::ssize(rounds_) &&
         (starts_[0].finished() || creeping_ || steps_ >= most_fit_steps);
}

bool LinearFit::converged() const {
  return finished() && (starts_[0].converged() || creeping_);
}

Numbers LinearFit::save() const {
  std::vector<Numbers> starts;
  for (const Bfgs& start : starts_) starts.push_back(start.save());
  NumberWriter writer;
  writer(round_, steps_, marked_loss_, creeping_, coordinates_.starts_stationary, starts);
  return std::move(writer.numbers);
}

void LinearFit::restore(const Numbers& saved) {
  std::vector<Numbers> starts;
  NumberReader reader(saved);
  reader(round_, steps_, marked_loss_, creeping_, coordinates_.starts_stationary, starts);
  NumberReader::require(round_ >= 0 && round_ <= std::ssize(rounds_) && !starts.empty());
  starts_.resize(starts.size());
  for (std::size_t n = 0; n < starts.size(); ++n) {
    starts_[n].restore(starts[n]);
    NumberReader::require(starts_[n].point().size() == coordinates_.size());
  }
  publish();
}

}  // namespace hsde
