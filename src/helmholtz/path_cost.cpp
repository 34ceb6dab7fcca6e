#include "helmholtz/path_cost.hpp"

#include <array>

#include "base/choice.hpp"

namespace hsde {
namespace {

constexpr int all_derivatives = 3;

Gauge gauge_of(const CorrectionOptions& options) {
  constexpr std::array<Choice<Gauge>, 2> gauges{
      {{"sqrt", Gauge::sqrt}, {"symmetric", Gauge::symmetric}}};
  return choose(gauges, options.gauge, "correction.gauge");
}

/// An affine drift needs no draws, and has no Hermite coefficient above the first.
PathSettings closed_form(const CorrectionOptions& options, Index dim) {
  return {std::min(options.degree, 1), gauge_of(options), all_derivatives, StateRule::mean(),
          options.degree > 0 ? StateRule::mean() : StateRule::sigma_points(dim)};
}

}  // namespace

PathSettings PathSettings::for_training(const CorrectionOptions& options, const Model& model,
                                        bool deterministic) {
  if (model.drift->is_affine()) return closed_form(options, model.dim());
  PathSettings settings{
      options.degree,
      gauge_of(options),
      options.stein_order,
      StateRule::random(options.samples),
      deterministic ? StateRule::sigma_points(model.dim()) : StateRule::antithetic(1),
      !deterministic && model.parameters.learned_count() > 0};
  if (options.degree > 0 && options.estimator == "quadrature") {
    settings.coefficients = StateRule::quadrature(model.dim(), options.nodes);
  } else if (options.estimator == "taylor") {
    settings.coefficients = StateRule::mean();
    settings.stein_order = all_derivatives;
  }
  return settings;
}

PathSettings PathSettings::for_reporting(const CorrectionOptions& options, const Model& model) {
  if (model.drift->is_affine()) return closed_form(options, model.dim());
  constexpr Index pairs = 8;
  return {
      options.degree, gauge_of(options), all_derivatives,
      model.dim() <= pairs ? StateRule::sigma_points(model.dim()) : StateRule::antithetic(pairs),
      StateRule::antithetic(pairs)};
}

}  // namespace hsde
