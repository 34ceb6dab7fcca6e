#pragma once

#include <vector>

#include "helmholtz/states.hpp"

namespace hsde {

/// What a diagonal G(x) changes in the path cost (docs/method.md, "Diffusion that depends on the
/// state"). The frame is whitened by G(m). With E = (G(x) / G(m))^2 and v = S^-1 u, along the
/// whitened axes the residual r of a constant G(m) becomes
///
///     r + e,   e_k = (E_k - 1) v_k / 2 - E_k d(log G_kk) / dx_k,
///
/// and its square is weighted by 1 / E_k.
template <class T>
class VaryingNoise {
 public:
  /// For up to `count` states at a time.
  VaryingNoise(ModelKernels<T>& model, Index count);

  /// At `states`, whose `deviation` is in the frame. Both must stay until `pull_back`.
  void evaluate(ConstLanes<T> states, ConstLanes<T> deviation, const Eigenframe<T>& frame);

  /// Takes e, in the frame, from the one column of `drift`.
  void correct(Lanes<T> drift, const Eigenframe<T>& frame) const;

  /// The cost of the states, each with one of the `fractions` [1, count]. It replaces `residual`,
  /// in the frame, by its gradient.
  Pack<T> score(Lanes<T> residual, ConstLanes<T> fractions, const Eigenframe<T>& frame);

  /// The rest of the adjoint of `score`. Adds to `deviation_bar`, and to the gradients of the
  /// frame, of G(m) and of the parameters. Returns the gradient of the states.
  [[nodiscard]] ConstLanes<T> pull_back(Lanes<T> deviation_bar, Eigenframe<T>& frame);

 private:
  /// The network, with its slopes, at one state.
  struct AtState {
    NetworkKernel<T> kernel;
    Batch<T> state, jet;
  };

  DiffusionKernel<T>* diffusion_;
  std::vector<AtState> at_;
  Batch<T> score_;                         // v, in the frame
  Batch<T> ratio_, slope_, pull_, extra_;  // along the axes: E, the slope of log G, v and e
  Batch<T> residual_, residual_bar_, state_bar_, work_;
  Batch<T> jet_bar_, column_;
};

}  // namespace hsde
