#include "simulate/posterior_paths.hpp"

#include <algorithm>
#include <numeric>

#include "helmholtz/path_cost.hpp"
#include "linalg/product.hpp"
#include "model/heun.hpp"
#include "posterior/controlled_ensemble.hpp"

namespace hsde {
namespace {

constexpr double largest_posterior_turn = 0.05;  // step times the norm of the drift's matrix
constexpr double longest_posterior_step = 0.1;   // in typical gaps
constexpr double shortest_step = 1e-9;
constexpr Index stretch_segments = 256;

/// Stochastic Heun steps that all paths take together, since they have one drift.
class Ensemble {
 public:
  Ensemble(const Problem& problem, Range paths, std::int64_t seed)
      : trial_times_(&problem.trial_times),
        model_(*problem.model),
        cost_(make_path_cost(model_,
                             PathSettings::for_reporting(problem.plan.correction, *problem.model))),
        paths_(paths),
        draws_{seed},
        coefficient_draws_{seed},
        q_(problem.model->dim()),
        states_(q_.mean.rows, (paths.size() + lanes<double> - 1) / lanes<double>),
        slopes_(states_.rows, states_.cols),
        shocks_(states_.rows, states_.cols),
        noise_(states_.rows),
        inputs_(problem.model->inputs()) {}

  [[nodiscard]] WorkingParameters<double>& parameters() { return model_.parameters; }

  void enter(PosteriorKernel<double>& marginals, const SegmentBatch<double>& batch) {
    const Segment& segment = *batch.segments[0];
    batch_ = batch;
    marginals_ = &marginals;
    time_ = segment.start;
    if (segment.opens_trial) draw_first_states();
    prepare();
  }

  void advance_to(double target) {
    while (time_ < target) {
      const double longest =
          std::clamp(largest_posterior_turn / std::sqrt(cost_->squared_stiffness()[0]),
                     shortest_step, longest_posterior_step);
      const double left = target - time_;
      step(longest < left ? time_ + std::min(longest, left / 2) : target);
    }
  }

  void report(Index index, const RecordStates& record) const {
    for (Index n = 0; n < states_.cols; ++n) record(first_path(n), index, states_.column(n));
  }

 private:
  [[nodiscard]] Index first_path(Index batch) const { return paths_.begin + batch * lanes<double>; }

  void draw_noise(Index batch, Purpose purpose) {
    std::iota(draws_.unit.begin(), draws_.unit.end(),
              static_cast<std::uint32_t>(first_path(batch)));
    draws_.normal(purpose, 0, noise_);
  }

  void draw_first_states() {
    marginals_->marginal(0, false, q_);
    Eigenframe<double> frame(states_.rows);
    frame.enter(q_, model_.diffusion.whitened());
    for (Index n = 0; n < states_.cols; ++n) {
      draw_noise(n, Purpose::initial_state);
      const Lanes<double> offset = shocks_.column(n);
      multiply(offset, frame.rotation(), noise_);
      scale_rows(offset, frame.roots, offset);
      multiply(states_.column(n), frame.basis, offset);
    }
    add_to_columns(states_, q_.mean);
  }

  void prepare() {
    const Segment& segment = *batch_.segments[0];
    const double position = segment.length > 0 ? (time_ - segment.start) / segment.length : 0;
    marginals_->marginal(std::min(position, 1.0), true, q_);
    batch_.load_inputs(*trial_times_, model_.model->units, position, inputs_);
    cost_->prepare({&q_, &coefficient_draws_, time_, inputs_});
  }

  void step(double end) {
    const double h = end - time_;
    ++draws_.step;
    const auto drift = [&](ConstLanes<double> at, Lanes<double> slopes) {
      for (Index n = 0; n < at.cols; ++n) cost_->posterior_drift(at.column(n), slopes.column(n));
    };
    drift(states_, slopes_);
    for (Index n = 0; n < states_.cols; ++n) {
      draw_noise(n, Purpose::increment);
      model_.diffusion.apply(shocks_.column(n), states_.column(n), noise_);
    }
    time_ = end;
    prepare();
    heun_step<Pack<double>>(states_, slopes_, h, shocks_, std::sqrt(h), drift);
  }

  const TrialTimes* trial_times_;
  ModelKernels<double> model_;
  std::unique_ptr<PathCost<double>> cost_;
  Range paths_;
  Draws<double> draws_, coefficient_draws_;
  PosteriorKernel<double>* marginals_ = nullptr;
  SegmentBatch<double> batch_;  // one segment, in every lane
  double time_ = 0;
  Marginal<double> q_;
  Batch<double> states_, slopes_, shocks_;  // [K, batches of paths]
  Batch<double> noise_, inputs_;
};

/// The ids of a trial's segments. Collective.
Range segments_of(const Problem& problem, Index trial) {
  const auto& mine = problem.partition.mesh.segments;
  const auto count_before = [&](Index later) {
    return problem.comm().sum(
        std::count_if(mine.begin(), mine.end(), [&](const Segment& s) { return s.trial < later; }));
  };
  return {count_before(trial), count_before(trial + 1)};
}

/// Collective.
void follow_control(const Problem& problem, const SimulatedPosterior& family, Index trial,
                    Range paths, std::span<const double> times, std::int64_t seed,
                    const RecordStates& record) {
  const MeshStretch whole = problem.fetch({trial, trial + 1});
  SegmentBatch<double> batch{{}, lanes<double>};
  batch.segments.fill(whole.partition.mesh.segments.data());
  ModelKernels<double> model(*problem.model);
  ControlledEnsemble ensemble(family, whole.partition, model,
                              (paths.size() + lanes<double> - 1) / lanes<double>, {seed}, false);
  Pack<double> first = 0;
  for (Index lane = 0; lane < lanes<double>; ++lane)
    first.set(lane, static_cast<double>(paths.begin + lane));
  ensemble.start(batch, first, lanes<double>);
  for (Index n = 0; n < std::ssize(times); ++n) {
    ensemble.go_to(times[n]);
    for (Index j = 0; j < ensemble.states.cols; ++j)
      record(paths.begin + j * lanes<double>, n, ensemble.states.column(j));
  }
}

}  // namespace

void simulate_posterior(const Problem& problem, Index trial, Range paths,
                        std::span<const double> times, std::int64_t seed,
                        const RecordStates& record) {
  if (const auto* family = dynamic_cast<const SimulatedPosterior*>(problem.posterior.get()))
    return follow_control(problem, *family, trial, paths, times, seed, record);
  Ensemble ensemble(problem, paths, seed);
  const Range ids = segments_of(problem, trial);
  Index next = 0;
  for (Index first = ids.begin; first < ids.end && next < std::ssize(times);
       first += stretch_segments) {
    const MeshStretch stretch = problem.fetch({first, std::min(first + stretch_segments, ids.end)});
    const auto marginals =
        as_gaussian(*problem.posterior).kernel(stretch.partition, ensemble.parameters());
    for (const Segment& segment : stretch.partition.mesh.segments) {
      SegmentBatch<double> batch{{}, lanes<double>};
      batch.segments.fill(&segment);
      marginals->load(batch, stretch.points);
      ensemble.enter(*marginals, batch);
      const double end = segment.start + segment.length;
      for (; next < std::ssize(times) && (times[next] <= end || segment.closes_trial); ++next) {
        ensemble.advance_to(std::min(times[next], end));
        ensemble.report(next, record);
      }
      ensemble.advance_to(end);
    }
  }
}

}  // namespace hsde
