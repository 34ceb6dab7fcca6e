#include "posterior/simulated_posterior.hpp"

#include "linalg/factor.hpp"
#include "linalg/product.hpp"
#include "posterior/controlled_ensemble.hpp"

namespace hsde {
namespace {

std::vector<Index> control_widths(const SimulatedSpec& spec, const Model& model) {
  std::vector<Index> widths{model.dim() + SimulatedPosterior::clocks + model.inputs()};
  widths.insert(widths.end(), spec.hidden.begin(), spec.hidden.end());
  widths.push_back(model.dim());
  return widths;
}

/// The moments of mirrored pairs of paths.
class SampleMarginals final : public Marginals<double> {
 public:
  SampleMarginals(const SimulatedPosterior& family, const Partition& partition,
                  ModelKernels<double>& model, Index draws)
      : ensemble_(family, partition, model, draws, {0, first_report_step}, true),
        deviations_(family.dim, draws) {}

  void load(const SegmentBatch<double>& batch, std::span<const double> /*points*/) override {
    length_ = batch.gather([](const Segment& s) { return s.length; });
    ensemble_.start(batch, batch.gather([&](const Segment& s) { return s.id * deviations_.cols; }),
                    1);
  }

  void marginal(Pack<double> position, bool /*with_rates*/, Marginal<double>& q) override {
    ensemble_.go_to(position * length_);
    const double share = 1 / static_cast<double>(deviations_.cols);
    fill(q.mean, 0);
    add_columns(q.mean, ensemble_.states, share);
    assign(deviations_, ensemble_.states);
    add_to_columns(deviations_, q.mean, -1);
    multiply_symmetric(q.covariance, deviations_, deviations_.transposed());
    assign(q.covariance, q.covariance, share);
  }

 private:
  ControlledEnsemble ensemble_;
  Batch<double> deviations_;
  Pack<double> length_ = 0;
};

}  // namespace

SimulatedPosterior::SimulatedPosterior(const SimulatedSpec& spec, Model& model)
    : dim(model.dim()),
      longest_step(spec.step / model.units.time),
      encoder(model.parameters, "posterior.encoder",
              TrialEncoder<double>::features(model.channels()), spec.encoder_size),
      first(model.parameters, "posterior.first",
            {encoder.units() + encoder.input.cols, dim + triangle_size(dim)}, Activation::silu,
            true),
      aim(model.parameters, "posterior.aim", {first.layers[0].weight.cols, spec.hidden.at(0)},
          Activation::silu, true),
      control(model.parameters, "posterior.control", control_widths(spec, model), Activation::silu,
              true) {}

std::unique_ptr<Marginals<double>> SimulatedPosterior::marginals(const Partition& partition,
                                                                 ModelKernels<double>& model,
                                                                 Index draws) const {
  return std::make_unique<SampleMarginals>(*this, partition, model, draws);
}

void SimulatedPosterior::start(const Partition& /*partition*/, const StartingPoint& start,
                               Parameters& parameters, std::span<double> /*points*/) const {
  encoder.randomize(parameters, start.seed);
  first.randomize(parameters, 0.1, start.seed);
  aim.randomize(parameters, 1, start.seed);
  control.randomize(parameters, 0.1, start.seed);
  const View<double> bias = parameters[first.layers[0].bias];
  for (Index i = 0; i < dim; ++i) {
    bias(i) = start.center[i];
    bias(dim + packed_diagonal(i)) = std::log(start.state_sd[i]);
  }
}

std::unique_ptr<Posterior> make_posterior(const SimulatedSpec& spec, Model& model) {
  return std::make_unique<SimulatedPosterior>(spec, model);
}

}  // namespace hsde
