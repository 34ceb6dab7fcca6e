#pragma once

#include <memory>
#include <vector>

#include "linalg/working_parameters.hpp"
#include "model/diffusion/diffusion.hpp"
#include "model/drift/drift.hpp"
#include "model/initial_law.hpp"
#include "model/mechanism/mechanism_kernel.hpp"
#include "model/observation/likelihood.hpp"
#include "model/uncertainty.hpp"

namespace hsde {

/// dx = f(x, t, u) dt + G dW, x(t0) ~ N(mu0, V0), y ~ p(y | x), in internal units. Kernels point
/// into it, so it stays where it is made.
struct Model {
  /// The structure, with all values zero.
  Model(const ModelSpec& spec, Units model_units);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() = default;

  /// Sets the values that `options` gives, and takes the rest from `start`.
  void start(const ModelOptions& options, const StartingPoint& start);

  /// Every parameter, in the user's units.
  [[nodiscard]] std::vector<NamedArray> describe() const;

  /// [draws, parameters]: values that the data allow. Empty if nothing is uncertain.
  [[nodiscard]] Matrix parameter_draws() const;
  /// The entries of the parameters that are learned, but for the standard deviations of weights.
  [[nodiscard]] std::vector<Index> free_entries() const;

  /// The least time, in typical gaps, in which diffusion doubles the variance that a row leaves.
  [[nodiscard]] double doubling_time() const;

  [[nodiscard]] Index dim() const { return units.states.size(); }
  [[nodiscard]] Index channels() const { return units.channels.size(); }
  [[nodiscard]] Index inputs() const { return units.inputs.size(); }
  /// If so, a Gaussian state stays Gaussian between rows.
  [[nodiscard]] bool is_linear() const { return drift->is_affine() && !diffusion.varies(); }
  /// If so, the Kalman filter is exact.
  [[nodiscard]] bool is_linear_gaussian() const {
    return is_linear() && likelihood->is_linear_gaussian();
  }

  Units units;
  Parameters parameters;
  std::unique_ptr<Drift> drift;
  Diffusion diffusion;
  std::unique_ptr<Likelihood> likelihood;
  InitialLaw initial;
  bool is_exact;  // as ModelSpec::exact
  /// The user's equations. They take the place of the four parts above, which then lie idle; the
  /// states are theirs, and then each trial's effects.
  std::optional<Mechanism> mechanism;
  Uncertainty uncertainty;
};

/// What evaluates a Model in precision T. Its drift kernels are made by whoever knows their shape.
template <class T>
class ModelKernels {
 public:
  /// `blocks` is the pattern of the posterior's covariance.
  ModelKernels(const Model& of, Blocks blocks);
  explicit ModelKernels(const Model& of) : ModelKernels(of, of.dim()) {}
  ModelKernels(const ModelKernels&) = delete;
  ModelKernels& operator=(const ModelKernels&) = delete;
  ~ModelKernels() = default;

  /// Takes up the model's present values, with uncertain weights at `draw` or else at their means.
  void refresh(std::optional<WeightDraw> draw = {});

  /// Takes up other `values`, laid out as the Parameters.
  void load(std::span<const double> values);
  /// The same, if Drift::to_kernel has turned them already.
  void load_as_read(std::span<const double> values);

  /// Writes each lane's own gradient to `out` [entries], and clears it. No matrix of weights may be
  /// so large that its lanes are summed early (WorkingParameters::expect_products).
  void take_lane_gradients(std::span<const Index> entries, Lanes<T> out);

  /// Adds what the kernels have accumulated to `gradient`, and clears it.
  void flush_gradient(std::span<double> gradient);

  /// The priors' part of the loss. Adds its gradient.
  double penalty(std::span<double> gradient);

  [[nodiscard]] std::unique_ptr<DriftKernel<T>> drift(const JetShape& shape) {
    return model->drift->kernel(parameters, shape);
  }

  const Model* model;
  WorkingParameters<T> parameters;
  DiffusionKernel<T> diffusion;
  std::unique_ptr<LikelihoodKernel<T>> likelihood;
  InitialLawKernel<T> initial;
  std::optional<MechanismKernel> mechanism;

 private:
  Numbers drawn_, work_;  // laid out as the Parameters
};

}  // namespace hsde
