#pragma once

#include "filter/gaussian.hpp"
#include "filter/trial_rows.hpp"
#include "linalg/quadrature.hpp"
#include "model/mechanism/mechanism_kernel.hpp"

namespace hsde {

/// The Gaussian filter of a Mechanism, given a trial's effects: the moments follow their equations
/// between rows, and at a row are matched to the posterior's (docs/equations.md, "The method").
/// Each lane has the parameters and the effects that the kernel gives it.
class MechanismFilter {
 public:
  using Values = Pack<double>;

  /// It carries at least `moments`. `slack` is a further diffusion of every state.
  MechanismFilter(MechanismKernel& kernel, Mechanism::Moments moments, double slack = 0);

  /// Before the first row.
  void begin(const TrialRows& trial);
  /// Goes on to the time of `row`. The transition is from the last call.
  void advance(const TrialRows& trial, Index row);
  /// Conditions on it. Returns -log p(row | earlier rows), which is NaN where the filter fails.
  Values update(const TrialRows& trial, Index row);
  /// All that, for the first `rows`. Returns the sum.
  Values run(const TrialRows& trial, Index rows);

  // Of the first lane.
  [[nodiscard]] Gaussian state() const;
  [[nodiscard]] Matrix transition() const;
  /// Takes up a state after `row`.
  void resume(const Gaussian& state, const TrialRows& trial, Index row);

  [[nodiscard]] MechanismKernel& kernel() const { return *kernel_; }

 private:
  /// Of the standard normal s, where z = mean + s direction, given a cell.
  struct Fit {
    Values loss, mean, variance;
  };

  [[nodiscard]] Values& mean(Index k) const { return (*kernel_)[flow_->variables[k]]; }
  [[nodiscard]] Values& covariance(Index i, Index j) const;
  [[nodiscard]] Values& transition(Index i, Index j) const;
  Values condition(Index channel, double cell);
  Fit fit_by_quadrature(Index channel, double cell);

  MechanismKernel* kernel_;
  Index dim_;
  Mechanism::Moments moments_;
  const Mechanism::Flow* flow_;
  double slack_;
  Quadrature rule_;
  Batch<double> slopes_, direction_, before_;
};

}  // namespace hsde
