#pragma once

#include <memory>
#include <optional>

#include "helmholtz/gauge.hpp"
#include "helmholtz/states.hpp"

namespace hsde {

enum class Estimator { monte_carlo, quadrature, taylor };

struct CorrectionSpec {
  int degree = 1;
  Gauge gauge = Gauge::sqrt;
  Estimator estimator = Estimator::monte_carlo;
  int stein_order = 1, samples = 1, nodes = 3;
};

/// How the path cost is estimated.
struct PathSettings {
  int degree = 1;
  Gauge gauge = Gauge::sqrt;
  int stein_order = 1;                            // 3 takes every derivative directly
  StateRule coefficients = StateRule::random(1);  // for J and T_d
  StateRule scoring = StateRule::antithetic(1);   // for the cost itself
  bool draws_weights = false;                     // if not, uncertain weights stand at their means

  /// What `spec` asks for. If `deterministic`, the cost is scored at points that stand still.
  [[nodiscard]] static PathSettings for_training(const CorrectionSpec& spec, const Model& model,
                                                 bool deterministic);
  /// Accurate coefficients, which make the bound tight, and random states, which keep it a bound.
  [[nodiscard]] static PathSettings for_reporting(const CorrectionSpec& spec, const Model& model);
};

/// c(t) = E_q |G^-1 (f - f_q - h)|^2 / 2, at one time in each lane.
template <class T>
class PathIntegrand {
 public:
  virtual ~PathIntegrand() = default;

  /// Finds f_q + h. What `site` points to must stay unchanged for the calls below.
  virtual void prepare(const Site<T>& site) = 0;

  /// weight * c. Given `q_bar`, it writes all of it, and adds to the parameters' gradient.
  virtual Pack<T> cost(Pack<T> weight, Marginal<T>* q_bar) = 0;
};

/// The same, with the posterior's drift at hand.
template <class T>
class PathCost : public PathIntegrand<T> {
 public:
  /// out = (f_q + h)(x), for one column x.
  virtual void posterior_drift(ConstLanes<T> x, Lanes<T> out) = 0;

  /// The squared Frobenius norm of the linear part of f_q + h, in the eigenframe.
  [[nodiscard]] virtual Pack<T> squared_stiffness() const = 0;
};

template <class T>
[[nodiscard]] std::unique_ptr<PathCost<T>> make_corrected_cost(ModelKernels<T>& model,
                                                               const PathSettings& settings,
                                                               Blocks blocks);
template <class T>
[[nodiscard]] std::unique_ptr<PathCost<T>> make_uncorrected_cost(ModelKernels<T>& model,
                                                                 const PathSettings& settings,
                                                                 Blocks blocks);

/// For marginals with the pattern `blocks`; by default, for any.
template <class T>
[[nodiscard]] std::unique_ptr<PathCost<T>> make_path_cost(ModelKernels<T>& model,
                                                          const PathSettings& settings,
                                                          std::optional<Blocks> blocks = {}) {
  const Blocks pattern = blocks.value_or(model.model->dim());
  return settings.degree > 0 || model.diffusion.varies()
             ? make_corrected_cost(model, settings, pattern)
             : make_uncorrected_cost(model, settings, pattern);
}

/// The fastest that suits the settings.
template <class T>
[[nodiscard]] std::unique_ptr<PathIntegrand<T>> make_path_integrand(ModelKernels<T>& model,
                                                                    const PathSettings& settings,
                                                                    Blocks blocks);

/// The end of a corrected cost's adjoint: writes `q_bar` from the frame's gradients. A linear
/// change of coordinates leaves c alone, so the gradient of G balances the others (docs/method.md,
/// "The gradient of G"). The drift's part is added with its jets.
template <class T>
void leave_frame(Eigenframe<T>& frame, DiffusionKernel<T>& diffusion, const Marginal<T>& q,
                 Marginal<T>& q_bar) {
  frame.leave(q_bar);
  diffusion.add_gradient(-1, q_bar.mean_rate, q.mean_rate);
  diffusion.add_gradient(frame.blocks, -2, q_bar.covariance, q.covariance);
  diffusion.add_gradient(frame.blocks, -2, q_bar.covariance_rate, q.covariance_rate);
  diffusion.pull_back_center(q_bar.mean);
}

}  // namespace hsde
