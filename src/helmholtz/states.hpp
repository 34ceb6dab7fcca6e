#pragma once

#include <memory>

#include "helmholtz/eigenframe.hpp"
#include "helmholtz/state_rule.hpp"
#include "model/model.hpp"

namespace hsde {

/// Where and when a path cost is taken, and the draws that belong there.
template <class T>
struct Site {
  const Marginal<T>* q = nullptr;
  const Draws<T>* draws = nullptr;
  Pack<T> time = 0;
  ConstLanes<T> inputs{};
};

/// A few states x = m + F u of q, and the drift's jet at them. u comes from a rule's points through
/// the symmetric root of S, which does not depend on the choice of eigenvectors.
template <class T>
class States {
 public:
  /// Of the drift's values at a chunk of the points of `rule`.
  States(ModelKernels<T>& model, StateRule rule, Purpose purpose);
  /// Of its derivatives up to `order`, at one point at a time.
  States(ModelKernels<T>& model, StateRule rule, Purpose purpose, int order);

  [[nodiscard]] const StateRule& rule() const { return rule_; }
  [[nodiscard]] const JetShape& shape() const { return shape_; }
  [[nodiscard]] Index count() const { return shape_.points(); }

  /// Writes `deviation` and `jet` for the points from `first` on.
  void evaluate(Index first, const Site<T>& site, const Eigenframe<T>& frame);

  /// The adjoint of the last `evaluate`, from `jet_bar` and `deviation_bar` to the gradients of the
  /// frame and the parameters. Writes `state_bar`, with `more` if that is given.
  void pull_back(Eigenframe<T>& frame, ConstLanes<T> more = {});

  Batch<T> deviation, deviation_bar;  // u, in the frame
  Batch<T> offset, state, state_bar;  // F u; x; the gradient that the model gives x
  Batch<T> jet, jet_bar;

 private:
  States(ModelKernels<T>& model, StateRule rule, Purpose purpose, JetShape shape);

  StateRule rule_;
  Purpose purpose_;
  JetShape shape_;
  std::unique_ptr<DriftKernel<T>> drift_;
  Batch<T> points_, rotated_;
};

}  // namespace hsde
