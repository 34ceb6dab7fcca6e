#include "linear/structure_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/random.hpp"
#include "linear/saved_numbers.hpp"

namespace hsde {
namespace {

/// The values that are left to judge a fit by.
double spare_values(double freedom, const SampleSize& size) {
  return std::max(static_cast<double>(size.values) - freedom - 1, 0.5);
}

LinearSystem widened(LinearSystem system, double factor) {
  system.diffusion *= factor;
  system.noise *= factor;
  system.initial_covariance *= factor;
  return system;
}

/// The symmetric root of the inverse Hessian at `point`, without the coordinates on their bounds.
Matrix laplace_root(const SmoothLoss& loss, const Vector& point, const BfgsOptions& options) {
  constexpr double least_curvature = 0.25;
  const Index count = point.size();
  Matrix hessian = Matrix::Zero(count, count);
  Vector ahead = Vector::Zero(count), behind = ahead;
  for (Index i = 0; i < count; ++i) {
    const Vector step = 0.01 * std::sqrt(options.variances(i)) * Vector::Unit(count, i);
    if (std::isfinite(loss(point + step, ahead) + loss(point - step, behind)))
      hessian.col(i) = (ahead - behind) / (2 * step(i));
  }
  const auto free = (point.array() > options.lower.array()).cast<double>().matrix().eval();
  const auto [curvatures, axes] =
      principal_axes(free.asDiagonal() * (hessian + hessian.transpose()) * free.asDiagonal() / 2);
  const Vector sd = curvatures.cwiseAbs().cwiseMax(least_curvature).cwiseSqrt().cwiseInverse();
  return product(free.asDiagonal() * axes * sd.asDiagonal(), axes.transpose());
}

}  // namespace

double structure_cost(const Structure& structure, const SampleSize& size) {
  const double freedom = ModelFamily(structure, size).degrees_of_freedom();
  // The largest of n chance peaks gains log n, as does a freak first row among n.
  const double chance = std::log(static_cast<double>(size.rows));
  constexpr double parameter_cost = 1.5;  // between Akaike's and Schwarz's
  double cost =
      parameter_cost * freedom * static_cast<double>(size.values) / spare_values(freedom, size);
  for (const Cycle& cycle : structure.cycles) cost += chance * (cycle.exact ? 0.4 : 0.8);
  if (structure.regime != Regime::steady) cost += 1.5 * chance;
  return cost;
}

double widening(const Structure& structure, const SampleSize& size) {
  double freedom = ModelFamily(structure, size).degrees_of_freedom();
  // The filter itself carries the uncertainty of a harmonic's amplitude.
  for (const Cycle& cycle : structure.cycles) freedom -= static_cast<double>(cycle.harmonics);
  return (static_cast<double>(size.values) + freedom) / spare_values(freedom, size);
}

LinearSystem predictive_system(const LinearCandidate& candidate, const SampleSize& size) {
  const ModelFamily family(candidate.structure, size);
  return widened(family.system(family.unpack(candidate.parameters)),
                 candidate.unrest * widening(candidate.structure, size));
}

StructureFit::StructureFit(const LinearCandidate& start, const SampleSize& size,
                           SystemLikelihood likelihood, double tolerance, Index most_evaluations)
    : start_(start),
      size_(size),
      family_(start.structure, size),
      likelihood_(std::move(likelihood)),
      most_evaluations_(most_evaluations),
      bfgs_(family_.minimizer(start.parameters, start.surprise, tolerance)) {}

double StructureFit::step() {
  if (!finished()) {
    bfgs_.iterate([&](const Vector& parameters, Vector& gradient) {
      return family_.loss(likelihood_, parameters, gradient);
    });
  }
  return bfgs_.loss();
}

bool StructureFit::finished() const {
  return evaluations_left() == 0;
}

Index StructureFit::evaluations_left() const {
  return bfgs_.finished() ? 0 : std::max(most_evaluations_ - bfgs_.evaluations(), Index{0});
}

LinearCandidate StructureFit::candidate() const {
  LinearCandidate fitted{start_.structure, bfgs_.point(),   HUGE_VAL,
                         start_.cost,      start_.surprise, start_.unrest};
  if (!std::isfinite(bfgs_.loss())) return fitted;
  const ModelParts parts = family_.unpack(fitted.parameters);
  for (std::size_t c = 0; c < parts.cycles.size(); ++c) {
    Cycle& cycle = fitted.structure.cycles[c];
    if (!cycle.exact) cycle.period = 2 * std::numbers::pi / parts.cycles[c].frequency(0, 0);
  }
  const auto values = static_cast<double>(size_.values);
  fitted.loss = bfgs_.loss() - family_.prior(fitted.parameters);
  // A normal law of standard deviation s costs log(2 pi e s^2) / 2 a value.
  const double normal_cost = std::log(2 * std::numbers::pi * std::numbers::e) / 2;
  fitted.surprise = std::min(std::exp(fitted.loss / values - normal_cost), 1.0);
  return fitted;
}

// A well-scaled walk forgets where it was in about three steps a coordinate.
Index StructureFit::evaluations_to_draw(Index count) const {
  return 3 * family_.parameter_count() * count;
}

std::vector<LinearSystem> StructureFit::draw_systems(Index count) const {
  constexpr double best_acceptance = 0.3;
  Vector point = bfgs_.point();
  const Matrix root = laplace_root(std::bind_front(&ModelFamily::loss, &family_, likelihood_),
                                   point, bfgs_.options());
  double loss = bfgs_.loss();
  double stride = 2.4 / std::sqrt(point.size());
  const Batch<double> z(point.size());
  std::vector<LinearSystem> systems;
  for (Index step = 1; step <= evaluations_to_draw(count); ++step) {
    Draws<double>{0, first_report_step + step}.normal(Purpose::weight_noise, 0, z);
    Vector tried = point;
    for (Index i = 0; i < point.size(); ++i) tried += stride * z(i)[0] * root.col(i);
    const double tried_loss =
        (tried.array() < bfgs_.options().lower.array()).any()
            ? HUGE_VAL
            : likelihood_(family_.system(family_.unpack(tried)), nullptr) + family_.prior(tried);
    const bool accepted = uniform(0, Purpose::resampling, step) < std::exp(loss - tried_loss);
    if (accepted) std::tie(point, loss) = std::tie(tried, tried_loss);
    stride *= std::exp(((accepted ? 1 : 0) - best_acceptance) / std::sqrt(step + 10));
    if (step % evaluations_to_draw(1) == 0)
      systems.push_back(widened(family_.system(family_.unpack(point)), start_.unrest));
  }
  return systems;
}

void StructureFit::restore(const Numbers& saved) {
  bfgs_.restore(saved);
  NumberReader::require(bfgs_.point().size() == family_.parameter_count());
}

}  // namespace hsde
