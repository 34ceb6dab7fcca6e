#include "inference/likelihood/likelihood_fit.hpp"

#include <algorithm>

#include "inference/likelihood/laplace.hpp"
#include "linear/saved_numbers.hpp"

namespace hsde {
namespace {

constexpr Index most_parameters = 40;
constexpr double most_row_passes = 8e6;
constexpr Index most_iterations = 400;

/// Roughly, of the Gaussian filter over one row: for some 40 gradients and a Hessian.
double row_passes(const Problem& problem) {
  const Index count = std::ssize(problem.model->free_entries());
  return static_cast<double>(problem.rows() * count * (40 + count));
}

class Finishing final : public Stage {
 public:
  using Phase = LikelihoodFit::Phase;

  Finishing(LikelihoodFit& fit, const Problem& problem, Model& model)
      : fit_(&fit),
        problem_(&problem),
        loss_(model, *problem.data,
              problem.plan.recipe.given.model.drift.weight_precision.has_value()),
        normals_(balanced_normals(loss_.size())) {}

  [[nodiscard]] bool finished() const override { return fit_->phase == Phase::finished; }
  [[nodiscard]] std::int64_t last_step() const override {
    return static_cast<int>(Phase::finished);
  }
  [[nodiscard]] std::int64_t progress(std::int64_t /*steps*/) const override {
    return static_cast<int>(fit_->phase);
  }

  std::optional<double> step() override {
    switch (fit_->phase) {
      case Phase::starting:
        start();
        break;
      case Phase::gaussian:
        iterate();
        break;
      case Phase::particles:
        ask_particles();
        break;
      case Phase::hessian:
        add_curvature();
        break;
      default:
        cut_to_valley();
    }
    if (fit_->used_particles()) return fit_->particles.loss;
    double least = HUGE_VAL;
    for (const Bfgs& start : fit_->starts) least = std::min(least, start.loss());
    return std::isfinite(least) ? std::optional(least) : std::nullopt;
  }

 private:
  void enter(Phase phase) {
    fit_->phase = phase;
    fit_->done = 0;
  }

  /// Differences a thousandth of a standard deviation long are clear of rounding and of curvature.
  FilterLoss::Slope slope_at(const Vector& point, Vector& sd) {
    FilterLoss::Slope slope = loss_.slope(point, 1e-3 * sd);
    slope.information.diagonal().array() += 1;
    if (slope.information.allFinite()) sd = slope.information.diagonal().cwiseSqrt().cwiseInverse();
    return slope;
  }

  void add_start(const Vector& point) {
    Vector sd = Vector::Constant(point.size(), 1e-3);
    const Matrix information = slope_at(point, sd).information;
    if (!information.allFinite()) return;
    Bfgs& bfgs = fit_->starts.emplace_back(point, BfgsOptions{.tolerance = 1e-3,
                                                              .longest_step = 1,
                                                              .lower = loss_.floors,
                                                              .variances = sd.cwiseAbs2()});
    const Matrix moves = principal_moves(information);
    bfgs.assume(product(moves.transpose(), moves));
    fit_->sd.push_back(sd);
  }

  // Where it costs little, the deck's own values get a chance too: the bound may have left their
  // basin.
  void start() {
    add_start(fit_->point = loss_.center);
    const Plan& plan = problem_->plan;
    if (problem_->posterior && row_passes(*problem_) < most_row_passes / 50) {
      Options given = plan.recipe.given;
      given.model = plan.recipe.deck.model;
      const Proposal proposal = propose_fit(*problem_->data, given);
      const std::unique_ptr<Model> first = plan.make_model();
      first->start(proposal.given_values, proposal.start);
      add_start(loss_.point_of(first->parameters.values()));
    }
    enter(fit_->starts.empty()   ? Phase::finished
          : !problem_->posterior ? Phase::hessian
                                 : Phase::gaussian);
  }

  void iterate() {
    std::vector<Bfgs>& starts = fit_->starts;
    const auto is_open = [](const Bfgs& bfgs) {
      return !bfgs.finished() && bfgs.iterations() < most_iterations;
    };
    const auto open = std::ranges::find_if(starts, is_open);
    open->iterate([&](const Vector& point, Vector& gradient) {
      Vector sd = fit_->sd[open - starts.begin()];
      const FilterLoss::Slope slope = slope_at(point, sd);
      if (slope.loss < open->loss()) fit_->sd[open - starts.begin()] = sd;
      gradient = slope.gradient;
      return slope.loss;
    });
    const auto best = std::ranges::min_element(starts, {}, &Bfgs::loss);
    fit_->point = best->point();
    if (std::ranges::any_of(starts, is_open)) return;
    std::swap(fit_->sd[0], fit_->sd[best - starts.begin()]);
    std::swap(starts[0], *best);
    fit_->particles = {fit_->point, starts[0].loss()};
    enter(problem_->model->is_linear_gaussian() ? Phase::hessian : Phase::particles);
  }

  void ask_particles() {
    ParticleAscent& ascent = fit_->particles;
    ascent.step(loss_);
    fit_->point = ascent.point;
    if (ascent.status == ParticleAscent::Status::running) return;
    if (!fit_->used_particles()) return enter(Phase::hessian);
    fit_->moves = posterior_moves(ascent.information, ascent.point, loss_.floors);
    fit_->draws = product(normals_, fit_->moves);
    enter(Phase::finished);
  }

  void add_curvature() {
    if (fit_->done == 0) fit_->hessian = Matrix::Zero(loss_.size(), loss_.size());
    add_hessian_row(loss_, fit_->point, 0.03 * fit_->sd[0], fit_->done, fit_->hessian);
    if (++fit_->done < loss_.size()) return;
    fit_->axes = fit_->moves = posterior_moves(fit_->hessian, fit_->point, loss_.floors);
    enter(Phase::axes);
  }

  /// First the axes, so that one that bends does not shorten a draw along all the others.
  void cut_to_valley() {
    constexpr Index at_once = 4;
    const bool of_axes = fit_->phase == Phase::axes;
    Matrix& moves = of_axes ? fit_->axes : fit_->draws;
    const Index count = std::min(at_once, moves.rows() - fit_->done);
    const Vector promised =
        of_axes ? Vector(Vector::Constant(count, 0.5))
                : Vector(normals_.middleRows(fit_->done, count).rowwise().squaredNorm() / 2);
    auto some = moves.middleRows(fit_->done, count);
    some = within_valley(loss_, fit_->point, some, promised);
    if ((fit_->done += count) < moves.rows()) return;
    if (of_axes) fit_->draws = product(normals_, fit_->axes);
    enter(of_axes ? Phase::draws : Phase::finished);
  }

  LikelihoodFit* fit_;
  const Problem* problem_;
  FilterLoss loss_;
  Matrix normals_;
};

template <class Fit, class Archive>
void likelihood_fit_fields(Fit& fit, std::vector<Numbers>& starts, Archive& archive) {
  archive(fit.phase, fit.done, fit.seconds, fit.point, starts, fit.sd, fit.hessian, fit.moves,
          fit.axes, fit.draws);
  ParticleAscent::fields(fit.particles, archive);
}

}  // namespace

bool LikelihoodFit::suits(const Problem& problem) {
  const Index count = std::ssize(problem.model->free_entries());
  if (problem.model->mechanism) return count > 0;
  return count > 0 && count <= most_parameters && row_passes(problem) <= most_row_passes &&
         !problem.model->diffusion.varies();
}

bool LikelihoodFit::run(const Problem& problem, Model& model, Driver& driver) {
  if (phase == Phase::finished) return true;
  Finishing stage(*this, problem, model);
  StepLog log{0, seconds, {}};
  const bool finished = driver.run(stage, log, "likelihood");
  seconds = log.seconds;
  return finished;
}

void LikelihoodFit::impose(Model& model) const {
  const std::vector<Index> entries = model.free_entries();
  for (Index i = 0; i < point.size(); ++i) model.parameters.values()[entries[i]] = point(i);
  if (phase != Phase::finished || draws.size() == 0) return;
  for (Index i = 0; model.mechanism && i < moves.cols(); ++i)
    model.parameters[model.mechanism->sd](entries[i] - model.mechanism->slot.offset) =
        moves.col(i).norm();
  Matrix offsets = Matrix::Zero(draws.rows(), model.parameters.size());
  for (Index i = 0; i < draws.cols(); ++i) offsets.col(entries[i]) = draws.col(i);
  model.uncertainty = {Uncertainty::Of::everything, in_pairs(offsets)};
}

bool LikelihoodFit::converged() const {
  if (used_particles()) return particles.status == ParticleAscent::Status::converged;
  return !starts.empty() && starts[0].converged();
}

Numbers LikelihoodFit::save() const {
  std::vector<Numbers> saved;
  for (const Bfgs& start : starts) saved.push_back(start.save());
  NumberWriter writer;
  likelihood_fit_fields(*this, saved, writer);
  return std::move(writer.numbers);
}

void LikelihoodFit::restore(const Numbers& saved) {
  std::vector<Numbers> saved_starts;
  NumberReader reader(saved);
  likelihood_fit_fields(*this, saved_starts, reader);
  for (const Numbers& start : saved_starts) starts.emplace_back().restore(start);
}

}  // namespace hsde
