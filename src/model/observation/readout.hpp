#pragma once

#include "linalg/marginal.hpp"
#include "linalg/working_parameters.hpp"
#include "model/part.hpp"
#include "model/starting_point.hpp"

namespace hsde {

/// a = C x + b: the mean of a Gaussian observation, or the log rate of a count.
struct Readout {
  Readout(const ModelSpec& model, Index channels, Parameters& parameters);

  [[nodiscard]] AffineMap map(const Parameters& parameters) const;
  void start(Parameters& parameters, const StartingPoint& start) const;
  /// `to_user` takes a to the user's units.
  void describe(const Parameters& parameters, const Units& units, const AffineMap& to_user,
                std::vector<NamedArray>& arrays) const;

  Slot matrix, offset;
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
  void apply(ConstLanes<T> states, Lanes<T> out) const;
  /// The mean and variance [D] of a under q.
  void moments(const Marginal<T>& q, Lanes<T> mean, Lanes<T> variance);
  /// C S C^T, after `moments`.
  void covariance(Lanes<T> out) const;

  /// The adjoint of the last `moments`. `curvature` is twice the gradient of a's covariance: its
  /// diagonal [D], or all of it. Writes the mean and covariance of `q_bar`.
  void pull_back(const Marginal<T>& q, ConstLanes<T> mean_bar, ConstLanes<T> curvature,
                 Marginal<T>& q_bar);

  [[nodiscard]] Shared<T> matrix() const { return matrix_; }
  [[nodiscard]] Shared<T> offset() const { return offset_; }

 private:
  Shared<T> matrix_, offset_;
  Lanes<T> matrix_bar_, offset_bar_;
  bool matrix_is_learned_;
  Batch<T> cross_, weighted_;  // C S; curvature C / 2
};

}  // namespace hsde
