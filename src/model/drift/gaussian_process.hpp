#pragma once

#include <functional>
#include "linalg/dense.hpp"
#include "model/diffusion/diffusion.hpp"
#include "model/drift/drift.hpp"

namespace hsde {

/// Where the posterior's paths spend their time.
struct Occupation {
  Matrix points;  // [N, K + U] states and inputs, evenly over the time
  double duration = 0;
};

/// A sparse Gaussian process for each component of the drift (docs/method.md, "A Gaussian-process
/// drift"). With k the squared-exponential kernel, and L L^T = k(Z, Z) at the inducing points:
///
///     f(x, u) = C L^-1 k(Z, (x, u)),   and a priori row i of C is N(0, s_i^2 I)
///
/// The parameter C is the posterior's mean. Its covariance has a closed form.
class GaussianProcess {
 public:
  /// Adds its blocks. `waves` is a network of cosines, which is zero but in a draw.
  GaussianProcess(const GpSpec& spec, const ModelSpec& model, Parameters& parameters, Index inputs);

  /// Spreads the inducing points over `points` [N, K + U].
  void place(Parameters& parameters, const Matrix& points) const;
  /// Takes up an `occupation` of `sites.rows` points, which stands until the next. C gets the
  /// covariance that it would have if the paths were known.
  void survey(Parameters& parameters, const Diffusion& diffusion,
              const Occupation& occupation) const;

  /// phi = L^-1 k(Z, .), at the present lengths.
  [[nodiscard]] std::function<Vector(const Vector&)> features(const Parameters& parameters) const;
  /// Sets the covariance of C from the data's `information` [K M, K M] about it. If that is not
  /// finite, it returns false and changes nothing.
  bool condition(Parameters& parameters, Matrix information) const;

  /// What the best Gaussian posterior of C adds to the nELBO at its mean. Adds its gradient.
  double penalty(const Parameters& parameters, const Diffusion& diffusion,
                 std::span<double> gradient) const;

  /// Replaces the fitted `values` by those of a function from the posterior.
  void draw(const Parameters& parameters, Index pair, std::span<double> values) const;

  /// Kernels read C L^-1 in the place of C, and the inverse squares of the lengths.
  void to_kernel(std::span<double> values) const;
  void from_kernel(const Parameters& parameters, std::span<double> gradient) const;

  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const;

  Slot coefficients, log_lengths, log_amplitudes;  // C [K, M], [K + U], s [K]
  Slot inducing;                                   // Z [M, K + U]
  Slot sites, duration;                            // the last Occupation
  Slot covariances, offsets;  // of each row of C [K M, M]; draws of all of it [pairs, K M]
  std::unique_ptr<Drift> waves;
  Slot frequencies, input_frequencies, phases, wave_amplitudes;

 private:
  struct Kernel;

  [[nodiscard]] Vector amplitudes(const Parameters& parameters) const;
  [[nodiscard]] Kernel kernel_at(std::span<const double> values) const;
};

}  // namespace hsde
