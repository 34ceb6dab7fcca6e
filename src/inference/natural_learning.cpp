#include <algorithm>
#include <cmath>
#include <numeric>

#include "inference/optimizers.hpp"
#include "inference/posterior_metric.hpp"
#include "objective/model_fisher.hpp"

namespace hsde {
namespace {

constexpr Index steps_a_round = 5;
constexpr Index judged_steps = 10;
constexpr double least_damping = 0.1, most_damping = 1e4;

void add_to(JointVector& sum, const JointVector& term, double factor) {
  sum.model += factor * term.model;
  sum.points += factor * term.points;
}

/// Expectation maximisation would take a natural-gradient step of the posterior, and a Gauss-Newton
/// step of the model. Here the two are the first guess of a quasi-Newton method, which learns from
/// its last steps how they are coupled (docs/method.md, "Natural-gradient learning").
class NaturalLearning final : public Stage {
 public:
  NaturalLearning(Training& training, Driver& driver)
      : training_(&training),
        state_(&training.natural),
        timers_(&driver.timers),
        problem_(&training.problem),
        parameters_(&problem_->model->parameters),
        entries_(problem_->model->free_entries()),
        all_{0, std::ssize(problem_->partition.mesh.segments)},
        owned_(problem_->points->owned().size()),
        loss_(*problem_, true, driver.timers),
        times_(TimeRule::lobatto(training.samples)),
        metric_(*problem_),
        of_segments_(all_.size()),
        work_(problem_->points->entries().size()) {}

  [[nodiscard]] bool finished() const override {
    return training_->step >= *problem_->plan.train.steps || training_->converged != 0;
  }
  [[nodiscard]] std::int64_t last_step() const override { return *problem_->plan.train.steps; }
  [[nodiscard]] bool ends_early() const override { return true; }

  std::optional<double> step() override {
    if (state_->round_steps == 0) timers_->time(Phase::optimizer, [&] { begin_round(); });
    if (state_->round_steps == 0 || !here_) here_ = evaluate();
    if (training_->step == 0) training_->set_first_loss(here_->loss);
    state_->round_steps = (state_->round_steps + 1) % steps_a_round;

    JointVector direction;
    timers_->time(Phase::optimizer, [&] { direction = find_direction(); });
    const double predicted = -product_of(direction, here_->gradient) / 2;
    const double before = here_->loss;
    const bool moved = predicted > 0 && search_line(direction, predicted);
    judge(moved, before - here_->loss, predicted);
    return here_->loss + state_->weight_noise;
  }

 private:
  struct Iterate {
    double loss = 0;
    Numbers trial_losses;
    JointVector position, gradient;
  };

  [[nodiscard]] Pass pass() {
    return {.runs = std::span(&all_, 1),
            .times = &times_,
            .doubling_time = state_->doubling_time,
            .losses = of_segments_};
  }

  /// Collective.
  [[nodiscard]] double product_of(const JointVector& a, const JointVector& b) const {
    return a.model.dot(b.model) + problem_->comm().sum(a.points.dot(b.points));
  }

  [[nodiscard]] Vector owned_work() const { return as_vector(work_).head(owned_); }

  void begin_round() {
    if (training_->add_times_for_spikes()) times_ = TimeRule::lobatto(training_->samples);
    const Model& model = *problem_->model;
    state_->doubling_time = model.doubling_time();
    Matrix& metric = state_->model_metric;
    problem_->points->update_ghosts();
    metric = model_fisher(model, *problem_->posterior, problem_->partition,
                          problem_->points->entries(), entries_, loss_.objective(), pass());
    problem_->comm().reduce(entries_of(metric));

    Numbers diagonal(parameters_->size());
    for (Index i = 0; i < metric.rows(); ++i) diagonal[entries_[i]] = metric(i, i);
    state_->weight_noise = 0;
    for (const WeightPrior& prior : model.drift->priors) {
      state_->weight_noise += prior.settle_sd(*parameters_, diagonal);
      prior.add_precision(*parameters_, diagonal);
    }
    for (Index i = 0; i < metric.rows(); ++i) metric(i, i) = diagonal[entries_[i]];
  }

  Iterate evaluate() {
    Requests none;
    loss_.points_gradient().clear();
    std::ranges::fill(of_segments_, 0);
    Iterate at{
        loss_.evaluate(pass(), 1, none), Numbers(problem_->trial_times.trials.size()), {}, {}};
    for (Index i = 0; i < all_.size(); ++i)
      at.trial_losses[problem_->partition.mesh.segments[i].trial] += of_segments_[i];
    timers_->time(Phase::allreduce, [&] { problem_->comm().reduce(at.trial_losses); });

    at.position.model = at.gradient.model = Vector(entries_.size());
    for (Index i = 0; const Index entry : entries_) {
      const double slope = loss_.shared_gradient()[entry];
      at.position.model(i) = parameters_->values()[entry];
      at.gradient.model(i++) = is_held(entry, slope) ? 0 : slope;
    }
    metric_.moments(std::span(&all_, 1), work_);
    at.position.points = owned_work();
    metric_.gradient(std::span(&all_, 1), loss_, work_);
    at.gradient.points = owned_work();
    return at;
  }

  [[nodiscard]] bool is_held(Index entry, double slope) const {
    return slope >= 0 && parameters_->values()[entry] <= parameters_->floors()[entry];
  }

  /// Minus the inverse of the two metrics, times `right_side`.
  JointVector natural_step(const JointVector& right_side) {
    Matrix metric = state_->model_metric;
    metric.diagonal().array() += state_->damping;
    const Matrix root = covariance_root(metric);
    Vector model = -right_side.model;
    root.triangularView<Eigen::Lower>().solveInPlace(model);
    root.transpose().triangularView<Eigen::Upper>().solveInPlace(model);

    const auto padded = [&](const Vector& owned) {
      Numbers numbers = to_numbers(owned);
      numbers.resize(work_.size());
      return numbers;
    };
    metric_.solve(loss_, pass(), padded(here_->gradient.points), padded(right_side.points), work_);
    return {model, owned_work()};
  }

  // The two loops of L-BFGS.
  JointVector find_direction() {
    JointVector right_side = here_->gradient;
    Numbers weights;
    for (std::size_t n = state_->pairs.size(); n-- > 0;) {
      const auto& [step, change, curvature] = state_->pairs[n];
      weights.push_back(product_of(step, right_side) / curvature);
      add_to(right_side, change, -weights.back());
    }
    JointVector direction = natural_step(right_side);
    for (const auto& [step, change, curvature] : state_->pairs) {
      add_to(direction, step, -weights.back() - product_of(change, direction) / curvature);
      weights.pop_back();
    }
    for (Index i = 0; i < direction.model.size(); ++i) {
      if (is_held(entries_[i], here_->gradient.model(i)) && here_->gradient.model(i) == 0)
        direction.model(i) = 0;
    }
    return direction;
  }

  void set_model(const Vector& values) {
    for (Index i = 0; const Index entry : entries_)
      parameters_->values()[entry] = std::max(values(i++), parameters_->floors()[entry]);
  }

  /// A few trials that are far from quadratic must not hold the others back, so they are first to
  /// have their steps cut. Returns false, at the old values, if no length lowers the loss.
  bool search_line(const JointVector& direction, double predicted) {
    constexpr int most_tries = 12;
    constexpr double longest_move = 1;
    const Numbers origin = [&] {
      const Entries points = problem_->points->entries();
      return Numbers(points.begin(), points.end());
    }();
    Numbers step = to_numbers(direction.points);
    step.resize(origin.size());
    double length = std::min(1.0, longest_move / direction.model.lpNorm<Eigen::Infinity>());
    Numbers lengths(here_->trial_losses.size(), length);
    for (int tries = 0; tries < most_tries; ++tries) {
      set_model(here_->position.model + length * direction.model);
      metric_.move(std::span(&all_, 1), origin, step, lengths);
      Iterate next = evaluate();
      if (next.loss < here_->loss - 0.1 * length * predicted) {
        adapt_damping(length == 1);
        remember(std::move(next));
        return true;
      }
      const auto rose = [&](std::size_t n) {
        return !(next.trial_losses[n] < here_->trial_losses[n] + 0.5);
      };
      std::size_t risen = 0;
      for (std::size_t n = 0; n < lengths.size(); ++n) risen += rose(n) ? 1 : 0;
      const double all = risen == 0 || 4 * risen > lengths.size() || tries % 2 == 1 ? 0.4 : 1;
      length *= all;
      for (std::size_t n = 0; n < lengths.size(); ++n)
        lengths[n] *= all == 1 && rose(n) ? 0.2 : all;
    }
    set_model(here_->position.model);
    std::ranges::copy(origin, problem_->points->entries().begin());
    problem_->points->update_ghosts();
    return false;
  }

  void adapt_damping(bool whole_step) {
    state_->damping =
        std::clamp(state_->damping * (whole_step ? 0.5 : 2), least_damping, most_damping);
  }

  void remember(Iterate next) {
    NaturalState::Pair pair{next.position, next.gradient};
    add_to(pair.step, here_->position, -1);
    add_to(pair.change, here_->gradient, -1);
    pair.curvature = product_of(pair.step, pair.change);
    here_ = std::move(next);
    if (!(pair.curvature > 0)) return;
    state_->pairs.push_back(std::move(pair));
    if (std::ssize(state_->pairs) > NaturalState::most_pairs) state_->pairs.pop_front();
  }

  void judge(bool moved, double gain, double predicted) {
    // In nats. A linear drift is exact; Gaussian marginals cost another far more than this.
    const double tolerance =
        static_cast<double>(problem_->values) * (problem_->model->is_linear() ? 1e-7 : 1e-3);
    Numbers& gains = state_->gains;
    if (moved) {
      gains.push_back(gain);
      if (std::ssize(gains) > judged_steps) gains.erase(gains.begin());
      if (std::ssize(gains) == judged_steps && as_vector(gains).sum() + predicted < tolerance)
        training_->converged = 1;
    } else if (state_->pairs.empty()) {
      training_->converged = std::abs(predicted) < tolerance ? 1 : Training::stuck;
    } else {
      state_->pairs.clear();  // they may have misled it
      state_->damping = std::min(10 * state_->damping, most_damping);
    }
  }

  Training* training_;
  NaturalState* state_;
  Timers* timers_;
  Problem* problem_;
  Parameters* parameters_;
  std::vector<Index> entries_;
  Range all_;
  Index owned_;
  Loss loss_;
  TimeRule times_;
  PosteriorMetric metric_;
  Numbers of_segments_;
  Numbers work_;  // laid out as the control points
  std::optional<Iterate> here_;
};

}  // namespace

std::unique_ptr<Stage> make_natural_learning(Training& training, Driver& driver) {
  return std::make_unique<NaturalLearning>(training, driver);
}

}  // namespace hsde
