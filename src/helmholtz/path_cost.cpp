#include "helmholtz/path_cost.hpp"

namespace hsde {
namespace {

constexpr int all_derivatives = 3;

/// An affine drift has no Hermite coefficient above the first. With a constant G it needs no
/// states for `scoring`.
PathSettings for_affine_drift(const CorrectionSpec& spec, const Model& model, StateRule scoring) {
  if (model.is_linear())
    scoring = spec.degree > 0 ? StateRule::mean() : StateRule::sigma_points(model.dim());
  return {std::min(spec.degree, 1), spec.gauge, all_derivatives, StateRule::mean(), scoring};
}

}  // namespace

PathSettings PathSettings::for_training(const CorrectionSpec& spec, const Model& model,
                                        bool deterministic) {
  const StateRule scoring =
      deterministic ? StateRule::turned_axes(model.dim()) : StateRule::antithetic(1);
  if (model.drift->is_affine()) return for_affine_drift(spec, model, scoring);
  PathSettings settings{spec.degree,      spec.gauge,
                        spec.stein_order, StateRule::random(spec.samples),
                        scoring,          !deterministic && model.parameters.learned_count() > 0};
  if (spec.degree > 0 && spec.estimator == Estimator::quadrature) {
    settings.coefficients = StateRule::quadrature(model.dim(), spec.nodes);
  } else if (spec.estimator == Estimator::taylor) {
    settings.coefficients = StateRule::mean();
    settings.stein_order = all_derivatives;
  }
  return settings;
}

PathSettings PathSettings::for_reporting(const CorrectionSpec& spec, const Model& model) {
  constexpr Index pairs = 8;
  if (model.drift->is_affine()) return for_affine_drift(spec, model, StateRule::antithetic(pairs));
  return {
      spec.degree, spec.gauge, all_derivatives,
      model.dim() <= pairs ? StateRule::sigma_points(model.dim()) : StateRule::antithetic(pairs),
      StateRule::antithetic(pairs)};
}

}  // namespace hsde
