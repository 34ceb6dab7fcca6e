#pragma once

#include <memory>
#include <span>
#include <vector>

#include "hsde/options.hpp"
#include "linalg/working_parameters.hpp"
#include "model/spec.hpp"
#include "model/starting_point.hpp"
#include "nn/jet.hpp"
#include "nn/weight_prior.hpp"

namespace hsde {

/// The arguments of f(x, t, u).
template <class T>
struct DriftArguments {
  ConstLanes<T> state;     // [K, points]
  Pack<T> time = 0;        // since the start of the trial
  ConstLanes<T> inputs{};  // known inputs [U], standardised
};

/// Evaluates a drift, for one JetShape whose directions are the coordinates.
template <class T>
class DriftKernel {
 public:
  virtual ~DriftKernel() = default;

  /// Adds the jet of f to `jet` [K, columns]. The arguments must stay unchanged until `backward`.
  virtual void forward(const DriftArguments<T>& at, Lanes<T> jet) = 0;

  /// The adjoint of the last `forward`: adds to `state_bar` and to the parameters' gradient.
  virtual void backward(ConstLanes<T> jet_bar, Lanes<T> state_bar) = 0;
};

/// The box in which the states are expected to stay.
struct Envelope {
  std::vector<double> low, high;
};

class GaussianProcess;

/// A family of drifts. It knows where its values lie in the Parameters, and holds none itself.
class Drift {
 public:
  virtual ~Drift() = default;

  [[nodiscard]] virtual std::unique_ptr<DriftKernel<double>> kernel(
      WorkingParameters<double>& parameters, const JetShape& shape) const = 0;
  [[nodiscard]] virtual std::unique_ptr<DriftKernel<float>> kernel(
      WorkingParameters<float>& parameters, const JetShape& shape) const = 0;

  virtual void start(Parameters& parameters, const DriftOptions& given,
                     const StartingPoint& start) const = 0;
  virtual void describe(const Parameters& parameters, const Units& units,
                        std::vector<NamedArray>& arrays) const = 0;

  /// If so, every expectation has a closed form, and no state is drawn.
  [[nodiscard]] virtual bool is_affine() const { return false; }

  /// Turns `values`, laid out as the Parameters, into what kernels read.
  virtual void to_kernel(const Parameters& /*parameters*/, std::span<double> /*values*/) const {}
  /// Its adjoint. An orthogonal projection onto what the family allows is its own.
  virtual void from_kernel(const Parameters& parameters, std::span<double> gradient) const {
    to_kernel(parameters, gradient);
  }

  /// The Gaussian process within it, or null.
  [[nodiscard]] virtual const GaussianProcess* process() const { return nullptr; }

  /// Called after training, for a drift that keeps simulated paths near the data.
  virtual void confine(Parameters& /*parameters*/, const Envelope& /*envelope*/) const {}

  /// The sum of the priors' penalties. Adds its gradient.
  double penalty(const Parameters& parameters, std::span<double> gradient) const;

  /// Whether it has a posterior, of which `draw` puts a draw in the place of the fitted `values`.
  [[nodiscard]] bool is_uncertain(const Parameters& parameters) const;
  void draw(const Parameters& parameters, Index pair, std::span<double> values) const;

  std::vector<WeightPrior> priors;
};

/// Implements Drift::kernel in both precisions, with Kernel<T>(drift, parameters, shape).
template <class Derived, template <class> class Kernel>
class DriftWith : public Drift {
 public:
  [[nodiscard]] std::unique_ptr<DriftKernel<double>> kernel(WorkingParameters<double>& parameters,
                                                            const JetShape& shape) const final {
    return std::make_unique<Kernel<double>>(static_cast<const Derived&>(*this), parameters, shape);
  }
  [[nodiscard]] std::unique_ptr<DriftKernel<float>> kernel(WorkingParameters<float>& parameters,
                                                           const JetShape& shape) const final {
    return std::make_unique<Kernel<float>>(static_cast<const Derived&>(*this), parameters, shape);
  }
};

/// Makes the model's drift, and adds its blocks to `parameters`.
[[nodiscard]] std::unique_ptr<Drift> make_drift(const ModelSpec& model, Parameters& parameters,
                                                const Units& units = {});

// The families, and the terms that they are made of.

std::unique_ptr<Drift> make_drift(const PolynomialSpec& spec, const ModelSpec& model,
                                  Parameters& parameters, const Units& units);
std::unique_ptr<Drift> make_drift(const GpSpec& spec, const ModelSpec& model,
                                  Parameters& parameters, const Units& units);
std::unique_ptr<Drift> make_drift(const UserSpec& spec, const ModelSpec& model,
                                  Parameters& parameters, const Units& units);

/// Only the `leading` states drive. If `shrunk`, A has a prior whose precision the data choose.
std::unique_ptr<Drift> make_affine_term(const ModelSpec& model, Index leading, bool shrunk,
                                        Parameters& parameters, const Units& units);
std::unique_ptr<Drift> make_network_term(const MlpSpec& spec, const ModelSpec& model, Index leading,
                                         Parameters& parameters, const Units& units);
/// The sum of `terms`, and of a confining term that turns back whatever leaves the data.
std::unique_ptr<Drift> make_confined_drift(std::vector<std::unique_ptr<Drift>> terms, Index dim,
                                           Parameters& parameters);

}  // namespace hsde
