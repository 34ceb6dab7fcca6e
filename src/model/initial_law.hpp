#pragma once

#include <vector>

#include "hsde/options.hpp"
#include "linalg/eigensolver.hpp"
#include "linalg/marginal.hpp"
#include "linalg/working_parameters.hpp"
#include "model/spec.hpp"
#include "model/starting_point.hpp"

namespace hsde {

/// x(t0) ~ N(mean, (R^T R)^-1), with R lower triangular.
struct InitialLaw {
  InitialLaw(const ModelSpec& model, Parameters& parameters);

  /// Unless given, the law starts as the broad Gaussian of the data: N(0, I) about their centre.
  void start(Parameters& parameters, const InitialOptions& given, const StartingPoint& start) const;
  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const;

  Slot mean, precision_factor;
  Slot broad_mean;
};

template <class T>
class InitialLawKernel {
 public:
  /// `blocks` is the pattern of the posterior.
  InitialLawKernel(const InitialLaw& law, WorkingParameters<T>& parameters, Blocks blocks);

  /// Takes up the present values of the working parameters.
  void refresh();

  /// weight * KL(q || p). Given `q_bar`, it writes the mean and covariance there, and adds to the
  /// parameters' gradient.
  Pack<T> divergence(const Marginal<T>& q, Pack<T> weight, Marginal<T>* q_bar);

  /// KL(broad || p), and its gradient: one more trial, which starts anywhere in the data. Without
  /// it, a law learned from one trial shrinks to that trial's first state.
  double penalty();

  /// Turns the standard normal column `z` into a draw from the law.
  void draw(Lanes<T> z) const;

 private:
  const InitialLaw* law_;
  WorkingParameters<T>* parameters_;
  bool learned_;
  Eigensolver<T> eigensolver_;
  Batch<T> packed_, factor_;
  Batch<T> offset_, white_;  // d = m - mean; R d
  Batch<T> moment_, work_;   // R (S + d d^T)
  Marginal<T> broad_, broad_bar_;
};

}  // namespace hsde
