#include "helmholtz/path_cost.hpp"

namespace hsde {
namespace {

constexpr int all_derivatives = 3;

/// An affine drift needs no draws, and has no Hermite coefficient above the first.
PathSettings closed_form(const CorrectionSpec& spec, Index dim) {
  return {std::min(spec.degree, 1), spec.gauge, all_derivatives, StateRule::mean(),
          spec.degree > 0 ? StateRule::mean() : StateRule::sigma_points(dim)};
}

}  // namespace

PathSettings PathSettings::for_training(const CorrectionSpec& spec, const Model& model,
                                        bool deterministic) {
  if (model.drift->is_affine()) return closed_form(spec, model.dim());
  PathSettings settings{
      spec.degree,
      spec.gauge,
      spec.stein_order,
      StateRule::random(spec.samples),
      deterministic ? StateRule::turned_axes(model.dim()) : StateRule::antithetic(1),
      !deterministic && model.parameters.learned_count() > 0};
  if (spec.degree > 0 && spec.estimator == Estimator::quadrature) {
    settings.coefficients = StateRule::quadrature(model.dim(), spec.nodes);
  } else if (spec.estimator == Estimator::taylor) {
    settings.coefficients = StateRule::mean();
    settings.stein_order = all_derivatives;
  }
  return settings;
}

PathSettings PathSettings::for_reporting(const CorrectionSpec& spec, const Model& model) {
  if (model.drift->is_affine()) return closed_form(spec, model.dim());
  constexpr Index pairs = 8;
  return {
      spec.degree, spec.gauge, all_derivatives,
      model.dim() <= pairs ? StateRule::sigma_points(model.dim()) : StateRule::antithetic(pairs),
      StateRule::antithetic(pairs)};
}

}  // namespace hsde
