#pragma once

#include "nn/gru.hpp"
#include "nn/network.hpp"
#include "posterior/posterior.hpp"

namespace hsde {

/// Latent SDE (docs/method.md, "A simulated posterior"). Its paths follow
///
///     dx = f(x) dt + G(x) (v dt + dW)
///
/// and cost the integral of |v|^2 / 2. The control v is a network of x, the inputs, the time left
/// to the next row, and that row's context: the row itself, and a GRU's summary of all from it on.
/// The first state is Gaussian, and linear in the first row's context.
class SimulatedPosterior final : public Posterior {
 public:
  /// The numbers by which the control sees the time that is left.
  static constexpr Index clocks = 2;

  SimulatedPosterior(const SimulatedSpec& spec, Model& model);

  [[nodiscard]] std::unique_ptr<Marginals<double>> marginals(const Partition& partition,
                                                             ModelKernels<double>& model,
                                                             Index draws) const override;
  [[nodiscard]] Blocks blocks() const override { return dim; }
  void start(const Partition& partition, const StartingPoint& start, Parameters& parameters,
             std::span<double> points) const override;

  /// How many even steps cross a `span` of typical gaps. Rounding does not change it.
  [[nodiscard]] double steps_over(double span) const {
    return span > 1e-5 ? std::max(std::ceil(span / longest_step - 0.01), 1.0) : 0;
  }

  Index dim;
  double longest_step;  // in typical gaps
  Gru encoder;
  Network first;    // from a context to the mean and the packed factor of the first state
  Network aim;      // from a context to what it adds to the control's first layer
  Network control;  // from x, the clocks and the inputs
};

}  // namespace hsde
