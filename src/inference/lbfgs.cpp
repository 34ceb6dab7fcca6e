#include <petsctao.h>

#include <algorithm>
#include <cmath>
#include <exception>

#include "inference/optimizers.hpp"
#include "posterior/plain_factors.hpp"

namespace hsde {
namespace {

/// Minimises in rounds. Within one, the time rule and the scaling stand still, and TAO sees a fixed
/// smooth function of z, where parameters = origin + scale * z.
class Lbfgs final : public Stage {
 public:
  Lbfgs(Training& training, Driver& driver)
      : state_(&training),
        problem_(&training.problem),
        parameters_(&problem_->model->parameters),
        loss_(*problem_, true, driver.timers),
        times_(TimeRule::lobatto(training.samples)),
        all_{0, std::ssize(problem_->partition.mesh.segments)},
        shards_(problem_->comm(), parameters_->size()),
        shared_(shards_.mine().size()),
        size_(shared_ + problem_->points->owned().size()),
        z_(problem_->comm(), size_),
        origin_(size_),
        scale_(size_, 0.125),
        position_(size_),
        gradient_(size_),
        factors_(problem_->posterior->blocks()),
        // Far from the optimum the curvature changes quickly, and a coarse time rule points the
        // way.
        coarse_end_(is_exacting() ? 0
                                  : std::min<std::int64_t>(21, *problem_->plan.train.steps / 2)) {}

  [[nodiscard]] bool finished() const override {
    return state_->step >= last_step() || state_->converged != 0;
  }
  [[nodiscard]] std::int64_t last_step() const override { return *problem_->plan.train.steps; }
  [[nodiscard]] bool ends_early() const override { return true; }

  bool prepare(Requests& /*requests*/) override {
    if (!tao_ && sweeps_left_ == 0) begin_round();
    return false;
  }

  std::optional<double> step() override {
    if (sweeps_left_ > 0) {
      equilibrate();
      if (--sweeps_left_ == 0) create_solver();
      return {};
    }
    const std::size_t known = std::max<std::size_t>(recent_.size(), 1);
    iterate();
    const std::optional<double> loss =
        recent_.size() > known ? std::optional(recent_.back()) : std::nullopt;
    const std::int64_t steps = state_->step + (loss ? 1 : 0);
    if (reason_ != TAO_CONTINUE_ITERATING || steps >= round_end_ || has_stalled()) end_round(steps);
    return loss;
  }

 private:
  /// Progress below this is far below what the data can tell. Sigma points cost a nonlinear drift
  /// more than that in any case, but a linear one is exact.
  [[nodiscard]] double tolerance() const {
    return static_cast<double>(problem_->values) * (is_exacting() ? 1e-7 : 1e-3);
  }
  [[nodiscard]] bool is_exacting() const {
    return parameters_->learned_count() > 0 || problem_->model->is_linear();
  }

  [[nodiscard]] bool has_stalled() const {
    const Index patience = is_exacting() ? 20 : 5;
    return std::ssize(recent_) > patience &&
           recent_.end()[-1 - patience] - recent_.back() < tolerance() / 2;
  }

  /// The part of a vector like z that belongs to the control points.
  [[nodiscard]] std::span<double> points_of(std::span<double> all) const {
    return all.subspan(shared_);
  }

  void move_to(std::span<const double> z) {
    for (Index i = 0; i < size_; ++i) position_[i] = origin_[i] + scale_[i] * z[i];
    const std::span<double> values = parameters_->values();
    const Index first = shards_.mine().begin;
    for (Index i = 0; i < shared_; ++i) values[first + i] = std::max(position_[i], floor_of(i));
    if (parameters_->learned_count() > 0) shards_.gather(values);
    factors_.to_points(problem_->points->entries(), points_of(position_));
  }

  [[nodiscard]] double floor_of(Index i) const {
    return parameters_->floors()[shards_.mine().begin + i];
  }

  double evaluate(std::span<const double> z, std::span<double> z_bar) {
    move_to(z);
    Requests none;
    loss_.points_gradient().clear();
    const double loss = loss_.evaluate({std::span(&all_, 1), &times_}, 1, none);

    for (Index i = 0; i < shared_; ++i) {
      const double slope = loss_.shared_gradient()[shards_.mine().begin + i];
      z_bar[i] =
          position_[i] < floor_of(i) || (position_[i] == floor_of(i) && slope > 0) ? 0 : slope;
    }
    factors_.to_points_adjoint(points_of(z_bar), points_of(position_),
                               loss_.points_gradient().entries());
    for (Index i = 0; i < size_; ++i) z_bar[i] *= scale_[i];
    return loss;
  }

  /// Moves the origin to the present values, and fits the grading and the scale to them.
  void begin_round() {
    recent_.clear();
    times_ = TimeRule::lobatto(std::min(state_->samples, std::max(state_->samples / 3, 3)));
    std::copy_n(parameters_->values().begin() + shards_.mine().begin, shared_, origin_.begin());
    factors_.from_points(points_of(origin_), problem_->points->entries().first(size_ - shared_));
    z_.clear();
    loss_.grade_times(std::span(&all_, 1));
    const double loss = evaluate(z_.entries(), gradient_);
    if (state_->step == 0) state_->set_first_loss(loss);
    sweeps_left_ = probe_count_ == 0 ? 3 : 1;
  }

  void end_round(std::int64_t steps) {
    tao_.reset();
    if (state_->add_times_for_spikes()) return;  // the noise has fallen
    const bool idle = recent_.front() - recent_.back() < tolerance() && steps < last_step();
    if (!idle && (is_exacting() || !has_stalled())) return;
    coarse_end_ = 0;
    // The variables are scaled to unit curvature, so the gradient tells what is left to gain.
    const double left = problem_->comm().sum(as_vector(gradient_).squaredNorm()) / 2;
    const bool failed = reason_ < 0 && !(left < std::max(100 * tolerance(), 0.01));
    state_->converged = is_coarse_ ? 0 : failed ? Training::stuck : 1;
  }

  /// Scales each row of the Hessian toward unit norm, from its products with random signs. Lengths
  /// of elements and precisions of rows span orders of magnitude, and L-BFGS cannot learn them all.
  void equilibrate() {
    constexpr Index probes = 4;
    constexpr double length = 1e-5;
    Numbers z(size_);
    Numbers moved(size_);
    Numbers square(size_);
    for (Index probe = 0; probe < probes; ++probe, ++probe_count_) {
      for (Index i = 0; i < size_; ++i) z[i] = is_learned(i) ? length * random_sign(i) : 0;
      evaluate(z, moved);
      for (Index i = 0; i < size_; ++i)
        square[i] += std::pow((moved[i] - gradient_[i]) / length, 2);
    }
    for (Index i = 0; i < size_; ++i) {
      if (!std::isnormal(square[i])) continue;
      // Powers of a root of 2 keep the rounding of the differences out of the iterates.
      const double factor = std::exp2(std::round(-std::log2(square[i] / probes) / 2) / 2);
      const double scale = std::min(scale_[i] * factor, 1.0);
      gradient_[i] *= scale / scale_[i];
      scale_[i] = scale;
    }
  }

  [[nodiscard]] bool is_learned(Index i) const {
    return i >= shared_ || parameters_->learned_at(shards_.mine().begin + i);
  }

  [[nodiscard]] double random_sign(Index i) const {
    const Index global = i < shared_
                             ? shards_.mine().begin + i
                             : parameters_->size() + problem_->points->owned().begin + i - shared_;
    return uniform(0, Purpose::weights, first_report_step + probe_count_, global) < 0.5 ? -1 : 1;
  }

  void create_solver() {
    is_coarse_ = state_->step < coarse_end_;
    times_ = TimeRule::lobatto(is_coarse_ ? state_->samples / 2 + 1 : state_->samples);
    round_end_ =
        std::min(last_step(),
                 state_->step + (is_coarse_ ? 7 : std::clamp<std::int64_t>(state_->step, 20, 200)));
    auto& tao = tao_.emplace();
    Mat hessian = nullptr;
    check_petsc(TaoCreate(problem_->comm().get(), tao.out()));
    check_petsc(TaoSetType(tao.get(), TAOBQNLS));
    check_petsc(TaoSetSolution(tao.get(), z_.get()));
    check_petsc(TaoSetObjectiveAndGradient(tao.get(), nullptr, on_evaluation, this));
    check_petsc(TaoSetConvergenceTest(tao.get(), on_iterate, this));
    check_petsc(TaoGetLMVMMatrix(tao.get(), &hessian));
    check_petsc(MatLMVMSetHistorySize(hessian, lbfgs_history));
    check_petsc(MatLMVMSymBroydenSetScaleType(hessian, MAT_LMVM_SYMBROYDEN_SCALE_SCALAR));
    check_petsc(TaoSetFromOptions(tao.get()));
  }

  /// One iteration. TAO keeps its history from call to call, and begins each at the last iterate,
  /// which is not evaluated again.
  void iterate() {
    knows_start_ = !recent_.empty();
    check_petsc(TaoSetRecycleHistory(tao_->get(), knows_start_ ? PETSC_TRUE : PETSC_FALSE));
    const PetscErrorCode code = TaoSolve(tao_->get());
    if (failure_) std::rethrow_exception(failure_);
    check_petsc(code);
    TaoConvergedReason reason = TAO_CONTINUE_ITERATING;
    check_petsc(TaoGetConvergedReason(tao_->get(), &reason));
    if (reason < 0) reason_ = reason;
    move_to(z_.entries());
  }

  /// No exception may pass through PETSc's frames.
  template <class Work>
  PetscErrorCode guarded(Work work) noexcept {
    try {
      work();
      return 0;
    } catch (...) {
      failure_ = std::current_exception();
      return PETSC_ERR_USER;
    }
  }

  static PetscErrorCode on_evaluation(Tao /*tao*/, Vec z, double* loss, Vec z_bar, void* context) {
    auto& self = *static_cast<Lbfgs*>(context);
    return self.guarded([&] {
      const Entries gradient(z_bar);
      if (std::exchange(self.knows_start_, false)) {
        *loss = self.recent_.back();
        std::ranges::copy(self.gradient_, gradient.begin());
        return;
      }
      *loss = self.evaluate(Entries(z), gradient);
      // A step into overflow looks like a steep rise, from which the line search backs away.
      if (self.recent_.empty()) self.recent_.push_back(*loss);
      const double ceiling = self.recent_.back() + 1e6 * static_cast<double>(self.problem_->values);
      if (std::isfinite(*loss) && *loss < ceiling) return;
      *loss = ceiling;
      std::fill(gradient.begin(), gradient.end(), 0);
    });
  }

  static PetscErrorCode on_iterate(Tao tao, void* context) {
    auto& self = *static_cast<Lbfgs*>(context);
    return self.guarded([&] {
      PetscInt iteration = 0;
      double loss = 0;
      double slope = 0;
      check_petsc(
          TaoGetSolutionStatus(tao, &iteration, &loss, &slope, nullptr, nullptr, &self.reason_));
      if (slope == 0) self.reason_ = TAO_CONVERGED_GATOL;
      if (iteration == 0 && slope != 0) return;
      check_petsc(TaoSetConvergedReason(tao, TAO_CONVERGED_USER));
      if (slope == 0) return;
      self.recent_.push_back(loss);
      Vec gradient = nullptr;
      check_petsc(TaoGetGradient(tao, &gradient, nullptr, nullptr));
      std::ranges::copy(Entries(gradient), self.gradient_.begin());
    });
  }

  Training* state_;
  Problem* problem_;
  Parameters* parameters_;
  Loss loss_;
  TimeRule times_;
  Range all_;
  EvenShards shards_;
  Index shared_, size_;  // of z on this rank: its shard of the shared parameters, then its points
  DistributedVector z_;
  Numbers origin_, scale_, position_;
  Numbers gradient_;  // at the origin, and then at the last iterate
  PlainFactors factors_;
  std::int64_t coarse_end_;
  std::optional<PetscHandle<Tao, TaoDestroy>> tao_;  // of this round, once the scale is fitted
  int sweeps_left_ = 0;
  bool is_coarse_ = false, knows_start_ = false;
  TaoConvergedReason reason_ = TAO_CONTINUE_ITERATING;  // for which TAO would end the round
  std::int64_t probe_count_ = 0;
  std::int64_t round_end_ = 0;
  Numbers recent_;  // the losses of this round
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<Stage> make_lbfgs(Training& training, Driver& driver) {
  return std::make_unique<Lbfgs>(training, driver);
}

}  // namespace hsde
