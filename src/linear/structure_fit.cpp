#include "linear/structure_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "linear/saved_numbers.hpp"

namespace hsde {
namespace {

/// The values that are left to judge a fit by.
double spare_values(double freedom, const SampleSize& size) {
  return std::max(static_cast<double>(size.values) - freedom - 1, 0.5);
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
  LinearSystem system = family.system(family.unpack(candidate.parameters));
  const double factor = candidate.unrest * widening(candidate.structure, size);
  system.diffusion *= factor;
  system.noise *= factor;
  system.initial_covariance *= factor;
  return system;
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

void StructureFit::restore(const Numbers& saved) {
  bfgs_.restore(saved);
  NumberReader::require(bfgs_.point().size() == family_.parameter_count());
}

}  // namespace hsde
