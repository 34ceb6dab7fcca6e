#include "inference/process_updates.hpp"

#include <algorithm>
#include <cmath>

#include "inference/information.hpp"
#include "linalg/factor.hpp"
#include "model/drift/gaussian_process.hpp"
#include "posterior/first_guess.hpp"

namespace hsde {
namespace {

/// The trials laid end to end and cut into equal parts, with a random time in each.
class StratifiedTimes {
 public:
  StratifiedTimes(const Problem& problem, Index count, std::int64_t step)
      : count_(count), seed_(problem.plan.train.seed), step_(step) {
    const TrialTimes& trial_times = problem.trial_times;
    for (Index trial = 0; trial < std::ssize(trial_times.trials); ++trial) {
      starts_.push_back(duration);
      duration += trial_times.elapsed(trial, trial_times.trials[trial].end - 1);
    }
  }

  /// Those within `segment`.
  [[nodiscard]] Range within(const Segment& segment) const {
    if (segment.length == 0) return {};
    return {before(start_of(segment)), before(start_of(segment) + segment.length)};
  }
  [[nodiscard]] double position(const Segment& segment, Index n) const {
    return segment.length > 0 ? std::clamp((at(n) - start_of(segment)) / segment.length, 0.0, 1.0)
                              : 0;
  }

  double duration = 0;

 private:
  [[nodiscard]] double start_of(const Segment& segment) const {
    return starts_[segment.trial] + segment.start;
  }
  [[nodiscard]] double at(Index n) const {
    return duration * (static_cast<double>(n) + uniform(seed_, Purpose::time, step_, n)) /
           static_cast<double>(count_);
  }
  [[nodiscard]] Index before(double time) const {
    const auto n = static_cast<Index>(time / duration * static_cast<double>(count_));
    return std::min(at(n) < time ? n + 1 : n, count_);
  }

  Index count_;
  std::int64_t seed_, step_;
  Numbers starts_;
};

/// A state from `marginals` at each of `count` times. Collective.
Occupation occupation_of(const Problem& problem, Marginals<double>& marginals, Index count,
                         std::int64_t step) {
  const Model& model = *problem.model;
  const Index dim = model.dim();
  const StratifiedTimes times(problem, count, step);
  Occupation occupation{Matrix::Zero(count, dim + model.inputs()), times.duration};
  const auto& segments = problem.partition.mesh.segments;
  std::vector<Range> runs;
  for (Index i = 0; i < std::ssize(segments); ++i) {
    if (times.within(segments[i]).size() > 0) runs.push_back({i, i + 1});
  }

  const Entries points = problem.points->entries();
  Marginal<double> q(problem.posterior->blocks());
  const Batch<double> inputs(model.inputs());
  const Batch<double> z(dim);
  const Batch<double> root(dim, dim);
  Draws<double> draws{problem.plan.train.seed, step};
  for_each_batch<double>(segments, runs, [&](const SegmentBatch<double>& batch) {
    marginals.load(batch, points);
    std::array<Range, lanes<double>> own{};
    std::ranges::transform(batch.segments, own.begin(), [&](auto* s) { return times.within(*s); });
    for (Index n = 0; n < std::ranges::max(own, {}, &Range::size).size(); ++n) {
      Pack<double> position = 0;
      for (Index lane = 0; lane < lanes<double>; ++lane) {
        draws.unit[lane] = std::min(own[lane].begin + n, own[lane].end - 1);
        position.set(lane, times.position(*batch.segments[lane], draws.unit[lane]));
      }
      marginals.marginal(position, false, q);
      batch.load_inputs(problem.trial_times, model.units, position, inputs);
      draws.normal(Purpose::scoring, 0, z);
      assign(root, q.covariance);
      eliminate<double>(root, dim);
      for (Index i = 0; i < dim; ++i) {
        for (Index j = 0; j <= i; ++j) q.mean(i) += root(i, j) * z(j);
      }
      for (Index lane = 0; lane < batch.count; ++lane) {
        for (Index i = 0; n < own[lane].size() && i < occupation.points.cols(); ++i)
          occupation.points(draws.unit[lane], i) = (i < dim ? q.mean(i) : inputs(i - dim))[lane];
      }
    }
  });
  problem.comm().reduce(entries_of(occupation.points));
  return occupation;
}

/// What the rows suggest, whatever the family of the posterior.
class GuessedMarginals final : public Marginals<double> {
 public:
  GuessedMarginals(const Partition& partition, const StartingPoint& start)
      : guess_(partition, start), sd_(start.state_sd), state_(sd_.size()) {}

  void load(const SegmentBatch<double>& batch, std::span<const double> /*points*/) override {
    batch_ = batch;
  }
  void marginal(Pack<double> position, bool /*with_rates*/, Marginal<double>& q) override {
    for (Index lane = 0; lane < lanes<double>; ++lane) {
      guess_.states_at(*batch_.segments[lane], position[lane], state_);
      for (Index k = 0; k < q.mean.rows; ++k) q.mean(k).set(lane, state_[k]);
    }
    for (Index k = 0; k < q.mean.rows; ++k) q.covariance(k, k) = sd_[k] * sd_[k];
  }

 private:
  FirstGuess guess_;
  Numbers sd_, state_;
  SegmentBatch<double> batch_;
};

}  // namespace

void place_process(Problem& problem, const StartingPoint& start) {
  const GaussianProcess* const process = problem.model->drift->process();
  if (process == nullptr) return;
  GuessedMarginals guess(problem.partition, start);
  const Index count = process->sites.rows;
  process->place(problem.model->parameters, occupation_of(problem, guess, 4 * count, 0).points);
  process->survey(problem.model->parameters, problem.model->diffusion,
                  occupation_of(problem, guess, count, 0));
}

void survey_process(Problem& problem, std::int64_t step) {
  constexpr Index draws = 16;
  Model& model = *problem.model;
  const GaussianProcess* const process = model.drift->process();
  if (process == nullptr || !model.drift->is_uncertain(model.parameters)) return;
  problem.points->update_ghosts();
  ModelKernels<double> kernels(model);
  const auto marginals = problem.posterior->marginals(problem.partition, kernels, draws);
  process->survey(model.parameters, model.diffusion,
                  occupation_of(problem, *marginals, process->sites.rows, step));
}

bool condition_process(Model& model, const Dataset& data, Driver& driver) {
  const GaussianProcess& process = *model.drift->process();
  const Features features{process.inducing.rows, process.features(model.parameters)};
  Information sums;
  StepLog log;
  if (!driver.run(*make_information_pass(model, features, data, sums), log)) return false;
  if (!process.condition(model.parameters, std::move(sums.matrix)))
    fail(Failure::numerical, "The filter's information about the drift is not finite.");
  return true;
}

}  // namespace hsde
