#pragma once

#include <span>

#include "linear/system.hpp"
#include "model/model.hpp"

// Between a Model, with an affine drift and a Gaussian likelihood, and its LinearSystem. Arrays of
// values and gradients are laid out as the Model's Parameters.

namespace hsde {

/// Where a Model keeps the entries of its system.
class SystemLayout {
 public:
  /// The root of a covariance: the logarithms of a diagonal, or packed (linalg/factor.hpp).
  struct Root {
    Slot slot;
    Index dim = 0;
    bool diagonal = false;
  };

  explicit SystemLayout(const Model& model);

  [[nodiscard]] LinearSystem read(std::span<const double> values) const;
  /// The adjoint of `read`. Adds to `gradient`, in fixed blocks too.
  void read_adjoint(std::span<const double> values, const LinearSystem& system_gradient,
                    std::span<double> gradient) const;

  /// Overwrites fixed blocks too. A singular covariance gets a negligible jitter. Of one that the
  /// Model has as a diagonal, the rest is dropped.
  void write(const LinearSystem& system, std::span<double> values) const;

  void write_initial_law(const LinearSystem& system, std::span<double> values) const;

  /// InitialLawKernel::penalty: zero unless the initial law is learned. Adds its gradient.
  double penalty(std::span<const double> values, std::span<double> gradient) const;

  Slot drift, input_matrix, offset, readout, readout_offset, initial_mean, broad_mean;
  Root diffusion, noise;
  Root initial_precision;  // R, where the covariance is (R^T R)^-1
  bool learns_initial_law = false;
};

[[nodiscard]] LinearSystem system_of(const Model& model);

/// As SystemLayout::write. Floors that lie above the new values are lowered to them.
void set_system(Model& model, const LinearSystem& system);

}  // namespace hsde
