#include <algorithm>
#include <cmath>
#include <numeric>

#include "inference/minibatch.hpp"
#include "inference/optimizers.hpp"
#include "inference/process_updates.hpp"

namespace hsde {
namespace {

constexpr double mean_decay = 0.9;
constexpr double square_decay = 0.99;
constexpr std::int64_t snapshot_interval = 100;
constexpr std::int64_t survey_interval = 100;
constexpr std::int64_t most_skips_in_a_row = 5;
constexpr std::int64_t most_rollbacks = 4;
constexpr double rate_cut = 0.25;   // at each rollback
constexpr double rounding = 1e-11;  // bounds the error of a gradient, for each term in its sum

/// Moves `values` by up to `rate` times `step_sizes`, and clears their gradient, in one pass over
/// the memory.
///
/// At the starting values some gradients are zero but for rounding, which depends on the ranks.
/// Adam would blow that up to a step, so a gradient below `negligible` counts as zero.
void update(double rate, double visits, double negligible, Index count, const double* step_sizes,
            double* values, double* gradient, double* mean, double* square) {
  const double step =
      rate * std::sqrt(1 - std::pow(square_decay, visits)) / (1 - std::pow(mean_decay, visits));
#pragma omp simd
  for (Index i = 0; i < count; ++i) {
    const double slope = std::abs(gradient[i]) < negligible ? 0 : gradient[i];
    mean[i] = mean_decay * mean[i] + (1 - mean_decay) * slope;
    square[i] = square_decay * square[i] + (1 - square_decay) * slope * slope;
    values[i] -= step * step_sizes[i] * mean[i] / (std::sqrt(square[i]) + 1e-6);
    gradient[i] = 0;
  }
}

/// A point moves only if both its elements are visited, so elements come in runs.
Index run_length(const Problem& problem) {
  if (problem.plan.elements() == nullptr) return 1;
  const double chosen = problem.plan.train.batch * static_cast<double>(problem.segments());
  return std::clamp<Index>(std::llround(chosen), 2, 16);
}

class Adam final : public Stage {
 public:
  Adam(Training& training, Driver& driver)
      : driver_(&driver),
        state_(&training),
        problem_(&training.problem),
        train_(&problem_->plan.train),
        spec_(train_->adam()),
        adam_(&*state_->adam),
        loss_(*problem_, false, driver.timers),
        times_(TimeRule::stratified(training.samples)),
        batch_(train_->batch, run_length(*problem_),
               problem_->comm().local_range(problem_->segments())),
        shards_(problem_->comm(), problem_->model->parameters.size()),
        ones_(shards_.mine().size(), 1),
        step_sizes_(
            problem_->posterior->point_size() * (1 + 256 / problem_->posterior->point_size()), 1) {
    const TrialTimes& trial_times = problem_->trial_times;
    for (Index trial = 0; trial < std::ssize(trial_times.trials); ++trial) {
      element_length_ += trial_times.elapsed(trial, trial_times.trials[trial].end - 1) /
                         static_cast<double>(problem_->segments());
    }
  }

  [[nodiscard]] bool finished() const override { return state_->step >= last_step(); }
  [[nodiscard]] std::int64_t last_step() const override { return state_->schedule.end(*train_); }
  [[nodiscard]] double steps_to_stop() const override { return 2 + 4 / train_->batch; }

  bool prepare(Requests& requests) override {
    batch_.choose(train_->seed, state_->step);
    value_ = loss_.evaluate({batch_.runs(), &times_, train_->seed, state_->step, kl_weight(),
                             problem_->model->doubling_time()},
                            train_->batch, requests);
    if (state_->step == 0) state_->set_first_loss(value_);
    return true;
  }

  std::optional<double> step() override {
    driver_->timers.time(Phase::optimizer, [&] { descend(value_); });
    if (!train_->steps) watch_for_plateau(value_);
    if ((state_->step + 1) % survey_interval == 0) survey_process(*problem_, state_->step);
    return value_;
  }

 private:
  [[nodiscard]] double kl_weight() const {
    if (state_->step >= spec_->kl_warmup) return 1;
    return static_cast<double>(state_->step + 1) / static_cast<double>(spec_->kl_warmup);
  }

  [[nodiscard]] double rate() const {
    return spec_->learning_rate * std::pow(rate_cut, state_->rollbacks) *
           state_->schedule.factor(*train_, state_->step);
  }

  void watch_for_plateau(double loss) {
    constexpr double tolerance = 0.01;  // nats for each value
    // Small data have a noisy loss, and cheap steps.
    const std::int64_t earliest = std::max(
        2 * spec_->kl_warmup,
        std::clamp<Index>(3'000'000 / std::max<Index>(state_->samples_per_step(), 1), 450, 1500));
    const double counted = state_->skipped_in_a_row == 0 ? loss : NAN;
    if (state_->schedule.observe(state_->step, counted,
                                 tolerance * static_cast<double>(problem_->values), earliest)) {
      state_->converged = 1;
    }
  }

  void descend(double loss) {
    const std::span<double> gradient = loss_.shared_gradient();
    const double norm =
        std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
    const auto values = static_cast<double>(problem_->values);
    // A rate that is cut just below overflow still ruins the fit, so a rollback lowers the bar.
    const double leeway = state_->rollbacks == 0 ? 1e6 : 5;
    const double absurd = state_->first_loss + leeway * (values + std::abs(state_->first_loss));
    if (state_->step == 0) take_snapshot(loss);
    const bool sound = std::isfinite(loss) && loss < absurd;
    if (!(sound && norm < 1e100)) {
      return skip(sound                 ? "gradient overflows"
                  : std::isfinite(loss) ? fmt::format("loss is {:.3g}", loss)
                                        : "loss is not finite");
    }

    state_->skipped_in_a_row = 0;
    if (state_->step % snapshot_interval == 0 && loss < state_->snapshot_loss + values) {
      take_snapshot(loss);
    }
    const auto trials = static_cast<double>(problem_->trial_times.trials.size());
    const double limit = spec_->clip_norm ? *spec_->clip_norm * trials : 10 * values;
    if (norm > limit) {
      for (double& entry : gradient) entry *= limit / norm;
    }
    const auto visits = static_cast<double>(state_->step + 1 - state_->moments_start);
    update_shared(visits);
    update_points(std::max(visits * train_->batch, 1.0));
  }

  void update_shared(double visits) {
    Parameters& parameters = problem_->model->parameters;
    if (parameters.learned_count() == 0) return;
    const Range mine = shards_.mine();
    const std::span<double> values = parameters.values();
    update(rate(), visits, rounding * static_cast<double>(problem_->values), mine.size(),
           ones_.data(), values.data() + mine.begin, loss_.shared_gradient().data() + mine.begin,
           adam_->mean.shared.entries().data(), adam_->square.shared.entries().data());
    for (Index i = mine.begin; i < mine.end; ++i) {
      values[i] = std::max(values[i], parameters.floors()[i]);
    }
    shards_.gather(values);
  }

  /// Adam's noise moves each mean by about its rate. Where that rivals what diffusion does within
  /// an element, the diffusion would grow to explain it. So the means' step sizes shrink with it.
  void fit_step_sizes() {
    constexpr double full_size = 0.4;
    constexpr double least_size = 0.15;
    const Model& model = *problem_->model;
    for (Index k = 0; k < model.dim(); ++k) {
      const double wander = model.diffusion.scale(model.parameters, k) * std::sqrt(element_length_);
      for (Index i = k; i < std::ssize(step_sizes_); i += problem_->posterior->point_size()) {
        step_sizes_[i] = std::clamp(wander / full_size, least_size, 1.0);
      }
    }
  }

  void update_points(double visits) {
    const Range owned = problem_->owned_points();
    if (owned.size() == 0) return;
    const Entries values = problem_->points->entries();
    const Entries gradient = loss_.points_gradient().entries();
    const Entries mean = adam_->mean.points.entries();
    const Entries square = adam_->square.points.entries();
    const Posterior& posterior = *problem_->posterior;
    const Index size = posterior.point_size();
    const double step_rate = rate();
    fit_step_sizes();
    for (const Range run : batch_.runs()) {
      const Segment& first = problem_->partition.mesh.segments[run.begin];
      const Segment& last = problem_->partition.mesh.segments[run.end - 1];
      const Range touched{(posterior.points_of(first).begin - owned.begin) * size,
                          (posterior.points_of(last).end - owned.begin) * size};
      // An end that is shared with an element outside the batch has only half its gradient.
      const bool whole_start = first.opens_trial || (run.begin == 0 && batch_.has_predecessor());
      const Range whole{touched.begin + (whole_start ? 0 : size),
                        touched.end - (last.closes_trial ? 0 : size)};
      for (Index at = whole.begin; at < whole.end; at += std::ssize(step_sizes_)) {
        update(step_rate, visits, rounding, std::min(std::ssize(step_sizes_), whole.end - at),
               step_sizes_.data(), &values[at], &gradient[at], &mean[at], &square[at]);
      }
      std::fill_n(gradient.begin() + touched.begin, size, 0);
      std::fill_n(gradient.begin() + touched.end - size, size, 0);
    }
    std::fill_n(gradient.begin(), size, 0);  // the rank before may have added to it
  }

  void take_snapshot(double loss) {
    const Entries shared = adam_->snapshot.shared.entries();
    const Entries points = adam_->snapshot.points.entries();
    std::copy_n(problem_->model->parameters.values().begin() + shards_.mine().begin, shared.size(),
                shared.begin());
    std::copy_n(problem_->points->entries().begin(), points.size(), points.begin());
    state_->snapshot_loss = loss;
  }

  void roll_back() {
    const std::span<double> values = problem_->model->parameters.values();
    const Entries shared = adam_->snapshot.shared.entries();
    const Entries points = adam_->snapshot.points.entries();
    std::copy(shared.begin(), shared.end(), values.begin() + shards_.mine().begin);
    shards_.gather(values);
    std::copy(points.begin(), points.end(), problem_->points->entries().begin());
    for (Shard* moment : {&adam_->mean, &adam_->square}) {
      moment->shared.clear();
      moment->points.clear();
    }
    state_->moments_start = state_->step + 1;
    state_->skipped_in_a_row = 0;
  }

  /// The loss is the same on every rank, so all skip together.
  void skip(const std::string& cause) {
    loss_.points_gradient().clear();
    ++state_->skipped;
    const bool is_last = state_->step + 1 == last_step();
    if (++state_->skipped_in_a_row < most_skips_in_a_row && !is_last) return;
    roll_back();
    if (state_->rollbacks < most_rollbacks) {
      ++state_->rollbacks;
      driver_->notify(
          fmt::format("The {} at step {}. Going back to a good state, at {} of the learning rate.",
                      cause, state_->step + 1, std::pow(rate_cut, state_->rollbacks)));
      return;
    }
    state_->rollbacks = 0;
    state_->moments_start = state_->step;
    throw Diverged(
        fmt::format("The fit diverged: the {} at step {}, even at 1/{} of the learning rate. The "
                    "checkpoint has the last good state. Lower train.learning_rate, and resume.",
                    cause, state_->step + 1, std::pow(rate_cut, -most_rollbacks)));
  }

  Driver* driver_;
  Training* state_;
  Problem* problem_;
  const TrainSpec* train_;
  const AdamSpec* spec_;
  AdamState* adam_;
  Loss loss_;
  TimeRule times_;
  Minibatch batch_;
  EvenShards shards_;
  Numbers ones_, step_sizes_;  // for the shard; for some whole control points
  double element_length_ = 0;  // the mean
  double value_ = 0;           // of the loss, as last prepared
};

}  // namespace

std::unique_ptr<Stage> make_adam(Training& training, Driver& driver) {
  return std::make_unique<Adam>(training, driver);
}

}  // namespace hsde
