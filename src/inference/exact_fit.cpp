#include "inference/mechanism/mechanism_fit.hpp"
#include "inference/optimizers.hpp"
#include "linear/linear_fit.hpp"
#include "linear/model_system.hpp"

namespace hsde {
namespace {

/// A structured model, in the parameters of its family, under the likelihood of all rows.
class WholeFit {
 public:
  WholeFit(Problem& problem, const LinearCandidate& start)
      : model_(problem.model.get()),
        likelihood_(problem.regular_rows(), model_->units),
        fit_(start, size_of(problem),
             std::bind_front(&DistributedLikelihood::evaluate, &likelihood_)) {}

  double step() {
    const double loss = fit_.step();
    set_system(*model_, fit_.system());
    return loss + likelihood_.unit_loss();
  }
  [[nodiscard]] bool finished() const { return fit_.finished(); }
  [[nodiscard]] bool converged() const { return fit_.converged(); }
  [[nodiscard]] Numbers save() const { return fit_.save(); }
  void restore(const Numbers& saved) { fit_.restore(saved); }

  [[nodiscard]] Uncertainty uncertainty(Index rows) const {
    constexpr double most_work = 4e9;  // about a second
    const auto size = static_cast<double>(model_->dim() + model_->channels() + 4);
    const auto passes = static_cast<double>(fit_.evaluations_to_draw(Uncertainty::draws) * rows);
    if (!converged() || passes * (1600 + std::pow(size, 3)) > most_work) return draw_spins(rows);
    const std::span<const double> fitted = model_->parameters.values();
    Matrix offsets(Uncertainty::draws, fitted.size());
    for (Index n = 0; const LinearSystem& system : fit_.draw_systems(Uncertainty::draws)) {
      const std::span<double> own = row_of(offsets, n++);
      std::ranges::copy(fitted, own.begin());
      SystemLayout(*model_).write(system, own);
      std::ranges::transform(own, fitted, own.begin(), std::minus());
    }
    return {Uncertainty::Of::everything, offsets};
  }

 private:
  /// The rates at which the chain's stirred states turn into each other. They are most of a large
  /// model's parameters, and no value of theirs changes its stationary law. By Girsanov's theorem,
  /// a row tells each to within the noise of the two states.
  [[nodiscard]] Uncertainty draw_spins(Index rows) const {
    const Structure structure = fit_.candidate().structure;
    const Index width = structure.width, end = structure.memory * width;
    if (end == 0 || width < 2) return {};
    const Vector noise = fit_.system().diffusion.diagonal();
    const Matrix normals = balanced_normals(width * (width - 1) / 2);
    const Slot drift = model_->parameters.slot("drift.matrix");
    Matrix half = Matrix::Zero(Uncertainty::pairs, model_->parameters.size());
    for (Index i = end - width, n = 0; i < end; ++i) {
      for (Index j = end - width; j < i; ++j, ++n) {
        const Vector spins =
            normals.col(n) / std::sqrt(static_cast<double>(rows) * (1 / noise(i) + 1 / noise(j)));
        half.col(drift.offset + i * drift.cols + j) = spins;
        half.col(drift.offset + j * drift.cols + i) = -spins;
      }
    }
    return {Uncertainty::Of::coefficients, in_pairs(half)};
  }

  static SampleSize size_of(const Problem& problem) {
    const TrialTimes& times = problem.trial_times;
    SampleSize size{problem.model->channels(), problem.model->inputs(), std::ssize(times.trials),
                    problem.rows(), problem.values};
    for (Index n = 0; n < size.trials; ++n)
      size.span = std::max(size.span, times.elapsed(n, times.trials[n].end - 1));
    return size;
  }

  Model* model_;
  DistributedLikelihood likelihood_;
  StructureFit fit_;
};

template <class Fit>
class ExactFit final : public Stage {
 public:
  template <class... Arguments>
  explicit ExactFit(Training& training, Arguments&... arguments)
      : training_(&training), fit_(arguments...) {
    if (!training.exact_state.empty()) fit_.restore(training.exact_state);
  }

  [[nodiscard]] bool finished() const override {
    return fit_.finished() || training_->step >= last_step();
  }
  [[nodiscard]] std::int64_t last_step() const override {
    return *training_->problem.plan.train.steps;
  }
  [[nodiscard]] bool ends_early() const override { return true; }

  std::optional<double> step() override {
    const double loss = fit_.step();
    if (training_->step == 0) training_->set_first_loss(loss);
    training_->exact_state = fit_.save();
    training_->converged = fit_.finished() && fit_.converged() ? 1 : 0;
    return loss;
  }

 private:
  Training* training_;
  Fit fit_;
};

}  // namespace

Uncertainty draw_structure(Training& training) {
  WholeFit fit(training.problem, *training.linear);
  fit.restore(training.exact_state);
  return fit.uncertainty(training.problem.rows());
}

std::unique_ptr<Stage> make_exact_fit(Training& training) {
  Problem& problem = training.problem;
  if (problem.model->mechanism)
    return std::make_unique<ExactFit<MechanismFit>>(training, *problem.model, *problem.data,
                                                    problem.plan.train.seed);
  if (training.linear)
    return std::make_unique<ExactFit<WholeFit>>(training, problem, *training.linear);
  return std::make_unique<ExactFit<LinearFit>>(training, *problem.model, problem.regular_rows());
}

}  // namespace hsde
