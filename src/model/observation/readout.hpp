#pragma once

#include <optional>
#include "linalg/marginal.hpp"
#include "linalg/working_parameters.hpp"
#include "model/part.hpp"
#include "model/starting_point.hpp"

namespace hsde {

/// a = C x + b, perhaps plus a network of x: the middle of a measurement, or the log rate of a
/// count.
struct Readout {
  Readout(const ModelSpec& model, Index channels, Parameters& parameters);

  /// Without the network.
  [[nodiscard]] AffineMap map(const Parameters& parameters) const;
  /// [D]: the mean square of what that leaves out, a standard deviation along each state.
  [[nodiscard]] Vector left_out(const Parameters& parameters) const;
  /// Minus the log prior of the network. Adds its gradient.
  double penalty(const Parameters& parameters, std::span<double> gradient) const;
  void start(Parameters& parameters, const StartingPoint& start) const;
  /// `to_user` takes a to the user's units.
  void describe(const Parameters& parameters, const Units& units, const AffineMap& to_user,
                std::vector<NamedArray>& arrays) const;

  Slot matrix, offset;
  std::optional<Network> network;
};

/// Sets the members of `start` by which a row suggests states, to the posterior of one row that is
/// `mean`(x) with independent noise of the given `precision`, under x ~ N(0, I / prior_precision).
void suggest_states_linearly(const AffineMap& mean, const Vector& precision, double prior_precision,
                             StartingPoint& start);

template <class T>
class ReadoutKernel {
 public:
  ReadoutKernel(const Readout& readout, WorkingParameters<T>& parameters);

  /// a [D, n] at `states` [K, n].
  void apply(ConstLanes<T> states, Lanes<T> out);
  /// The mean and variance [D] of a under q. A network counts as its tangent at the mean.
  void moments(const Marginal<T>& q, Lanes<T> mean, Lanes<T> variance);
  /// C S C^T, after `moments`.
  void covariance(const Marginal<T>& q, Lanes<T> out) const;

  /// The adjoint of the last `moments`. `curvature` is twice the gradient of a's covariance: its
  /// diagonal [D], or all of it. Writes the mean and covariance of `q_bar`.
  void pull_back(const Marginal<T>& q, ConstLanes<T> mean_bar, ConstLanes<T> curvature,
                 Marginal<T>& q_bar);

  /// The matrix and the offset of the tangent at the mean of q, in its first lane.
  [[nodiscard]] std::pair<Shared<T>, Shared<T>> tangent(const Marginal<T>& q);

 private:
  /// These two take C, or the slopes of the tangent in each lane.
  template <class Slopes>
  void spread(const Marginal<T>& q, Slopes slopes, Lanes<T> variance);
  template <class Slopes>
  void spread_adjoint(const Marginal<T>& q, Slopes slopes, ConstLanes<T> curvature,
                      Marginal<T>& q_bar);
  void take_jet(const Marginal<T>& q);
  [[nodiscard]] ConstLanes<T> slopes() const { return jet_.columns(1, matrix_.cols); }

  Shared<T> matrix_, offset_;
  Lanes<T> matrix_bar_, offset_bar_;
  bool matrix_is_learned_;
  bool only_scales_ = false;   // C is fixed and diagonal, as where the states are the channels
  Batch<T> cross_, weighted_;  // C S; curvature C / 2
  std::optional<NetworkKernel<T>> with_slopes_, at_point_;
  Batch<T> jet_, jet_bar_;  // [D, 1 + K] of the whole read-out
  Batch<T> state_, value_;
  std::vector<T> tangent_;
};

}  // namespace hsde
