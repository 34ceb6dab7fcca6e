#include <algorithm>
#include <cmath>
#include <numeric>

#include "inference/optimizers.hpp"
#include "inference/posterior_metric.hpp"

namespace hsde {
namespace {

/// Under a fixed model the trials are separate problems. Each takes its own length of step, and
/// drops out when it is done. A step depends on the points alone, so a resumed run repeats it.
class NaturalGradient final : public Stage {
 public:
  NaturalGradient(Training& training, Driver& driver)
      : training_(&training),
        timers_(&driver.timers),
        problem_(&training.problem),
        segments_(problem_->partition.mesh.segments),
        loss_(*problem_, true, driver.timers),
        times_(TimeRule::lobatto(training.samples)),
        metric_(*problem_),
        trials_(problem_->trial_times.trials.size()),
        origin_(problem_->points->entries().size()),
        gradient_(origin_.size()),
        step_(origin_.size()),
        of_segments_(segments_.size()) {}

  [[nodiscard]] bool finished() const override {
    return training_->step >= last_step() || training_->converged != 0 || stalled();
  }
  [[nodiscard]] std::int64_t last_step() const override { return *problem_->plan.train.steps; }
  [[nodiscard]] bool ends_early() const override { return true; }

  bool prepare(Requests& requests) override {
    take_gradient(requests);
    if (training_->step == 0) training_->set_first_loss(total_loss());
    return true;
  }

  std::optional<double> step() override {
    timers_->time(Phase::optimizer, [&] { find_direction(); });
    if (stalled()) return {};
    search_line();
    if (!select(&Trial::open) && !stalled()) training_->converged = 1;
    return total_loss();
  }

 private:
  /// Whether the steps have gained much less than their predicted decrease.
  [[nodiscard]] bool stalled() const {
    return !(forgone_ < 10 * tolerance_a_row_ * static_cast<double>(rows_));
  }

  struct Trial {
    double loss = 0;
    double decrement = 0;    // the rate at which the loss falls along the step
    bool open = true;        // until it has converged
    bool searching = false;  // for a length of this step
  };

  /// Makes `runs_` this rank's segments of the trials with `flag`, and says whether any has it.
  bool select(bool Trial::*flag) {
    runs_.clear();
    for (Index i = 0; i < std::ssize(segments_); ++i) {
      if (!(trials_[segments_[i].trial].*flag)) continue;
      if (runs_.empty() || runs_.back().end < i) runs_.push_back({i, i});
      ++runs_.back().end;
    }
    return std::ranges::any_of(trials_, flag);
  }

  /// The sums of `of_segments_` over each trial, which it clears. Collective.
  Numbers sum_over_trials() {
    Numbers sums(trials_.size());
    for (Index i = 0; i < std::ssize(segments_); ++i) {
      sums[segments_[i].trial] += std::exchange(of_segments_[i], 0);
    }
    timers_->time(Phase::allreduce, [&] { problem_->comm().reduce(sums); });
    return sums;
  }

  [[nodiscard]] Pass pass() { return {.runs = runs_, .times = &times_, .losses = of_segments_}; }

  [[nodiscard]] double total_loss() const {
    return std::transform_reduce(trials_.begin(), trials_.end(), 0.0, std::plus(),
                                 [](const Trial& trial) { return trial.loss; });
  }

  [[nodiscard]] double tolerance(Index trial) const {
    return tolerance_a_row_ * static_cast<double>(problem_->trial_times.trials[trial].size());
  }

  void take_gradient(Requests& requests) {
    select(&Trial::open);
    loss_.grade_times(runs_);
    loss_.points_gradient().clear();
    loss_.evaluate(pass(), 1, requests);
    const Numbers losses = sum_over_trials();
    for (std::size_t n = 0; n < trials_.size(); ++n) {
      if (trials_[n].open) trials_[n].loss = losses[n];
    }
  }

  void find_direction() {
    std::ranges::copy(problem_->points->entries(), origin_.begin());
    metric_.gradient(runs_, loss_, gradient_);
    metric_.solve(loss_, pass(), gradient_, gradient_, step_);
    const Numbers decrements = sum_over_trials();
    for (Index n = 0; n < std::ssize(trials_); ++n) {
      Trial& trial = trials_[n];
      trial.decrement = decrements[n];
      if (!(trial.decrement > -tolerance(n) && trial.decrement < HUGE_VAL)) forgone_ = HUGE_VAL;
      trial.searching = trial.open = trial.open && trial.decrement > tolerance(n);
    }
  }

  /// Halves each trial's step until it gains a fair part of its predicted decrease.
  void search_line() {
    constexpr double fair_part = 0.1;
    for (double length = 1; select(&Trial::searching); length /= 2) {
      metric_.move(runs_, origin_, step_, Numbers(trials_.size(), length));
      loss_.measure(pass());
      const Numbers losses = sum_over_trials();
      for (Index n = 0; n < std::ssize(trials_); ++n) {
        Trial& trial = trials_[n];
        if (!trial.searching) continue;
        if (losses[n] < trial.loss - fair_part * length * trial.decrement) {
          trial.loss = losses[n];
          trial.searching = false;
        } else if (length * trial.decrement < 2 * tolerance(n)) {
          trial.searching = trial.open = false;
          forgone_ += trial.decrement;
        }
      }
      restore_closed();
    }
  }

  /// Takes back the step of each trial in `runs_` whose search has failed.
  void restore_closed() {
    const Entries points = problem_->points->entries();
    const Posterior& posterior = *problem_->posterior;
    for (const Range run : runs_) {
      for (const Segment& segment : segments_.subspan(run.begin, run.size())) {
        if (trials_[segment.trial].open) continue;
        const Index first = posterior.offset(problem_->partition, segment, 0);
        const Index count = posterior.points_of(segment).size() * posterior.point_size();
        std::copy_n(&origin_[first], count, &points[first]);
      }
    }
  }

  Training* training_;
  Timers* timers_;
  Problem* problem_;
  std::span<const Segment> segments_;
  Index rows_ = problem_->rows();
  /// In nats. A linear drift is exact; sigma points cost another far more than this.
  double tolerance_a_row_ = (problem_->model->is_linear() ? 1e-8 : 1e-4) *
                            static_cast<double>(problem_->values) / static_cast<double>(rows_);
  double forgone_ = 0;  // the decrements of the searches that failed
  Loss loss_;
  TimeRule times_;
  PosteriorMetric metric_;
  std::vector<Trial> trials_;  // all of them, alike on every rank
  std::vector<Range> runs_;
  Numbers origin_, gradient_, step_;  // laid out as the control points
  Numbers of_segments_;
};

}  // namespace

std::unique_ptr<Stage> make_natural_gradient(Training& training, Driver& driver) {
  return std::make_unique<NaturalGradient>(training, driver);
}

}  // namespace hsde
