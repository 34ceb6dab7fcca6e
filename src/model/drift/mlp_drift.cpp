#include "model/drift/drift.hpp"
#include "model/drift/shallow_network.hpp"
#include "model/part.hpp"
#include "nn/network.hpp"

namespace hsde {
namespace {

constexpr const char* input_name = "drift.layer1.input_weight";

std::vector<Index> layer_widths(const MlpSpec& spec, Index dim) {
  std::vector<Index> widths{dim};
  widths.insert(widths.end(), spec.hidden.begin(), spec.hidden.end());
  widths.push_back(dim);
  return widths;
}

template <class T>
class MlpKernel final : public DriftKernel<T> {
 public:
  MlpKernel(const Network& network, Slot input_weight, WorkingParameters<T>& parameters,
            const JetShape& shape)
      : network_(network, parameters, shape),
        input_weight_(parameters[input_weight]),
        input_weight_bar_(parameters.bar(input_weight)),
        shift_(input_weight.rows) {}

  void forward(const DriftArguments<T>& at, Lanes<T> jet) override {
    inputs_ = at.inputs;
    if (shift_.rows > 0) multiply(shift_, input_weight_, inputs_);
    network_.forward(at.state, jet, shift_);
  }
  void backward(ConstLanes<T> jet_bar, Lanes<T> state_bar) override {
    network_.backward(jet_bar, state_bar);
    for (Index u = 0; u < input_weight_.cols; ++u) {
      add_columns(input_weight_bar_.column(u), network_.shift_bar(), inputs_(u));
    }
  }

 private:
  NetworkKernel<T> network_;
  Shared<T> input_weight_;
  Lanes<T> input_weight_bar_;
  Batch<T> shift_;
  ConstLanes<T> inputs_;
};

template <class T>
std::unique_ptr<DriftKernel<T>> make_kernel(const Network& network, Slot input_weight,
                                            WorkingParameters<T>& parameters,
                                            const JetShape& shape) {
  if (input_weight.size() == 0) {
    if (auto shallow = make_shallow_kernel(network, parameters, shape)) return shallow;
  }
  return std::make_unique<MlpKernel<T>>(network, input_weight, parameters, shape);
}

/// f(x, u) is a multilayer perceptron, with a Gaussian prior on its weights.
class MlpDrift final : public Drift {
 public:
  MlpDrift(const MlpSpec& spec, const ModelSpec& model, Index leading_states,
           Parameters& parameters, Index inputs)
      : network(parameters, "drift", layer_widths(spec, model.dim), spec.activation,
                model.learned.network),
        leading(leading_states) {
    // With few inputs the units are nearly collinear, and independent posteriors count each weight
    // as a degree of freedom that it is not.
    const double temperature = std::clamp(static_cast<double>(leading) / 16, 0.25, 1.0);
    for (const auto& layer : network.layers) {
      const auto tied = priors.empty() ? WeightPrior::Tied::all : WeightPrior::Tied::column;
      priors.emplace_back(parameters, "drift.layer" + std::to_string(priors.size() + 1) + ".weight",
                          layer.weight, spec.weight_precision, tied, temperature);
    }
    if (inputs == 0) return;
    input_weight =
        parameters.add(input_name, network.layers[0].weight.rows, inputs, model.learned.network);
    priors.emplace_back(parameters, input_name, input_weight, spec.weight_precision,
                        WeightPrior::Tied::column, temperature);
  }

  [[nodiscard]] std::unique_ptr<DriftKernel<double>> kernel(WorkingParameters<double>& parameters,
                                                            const JetShape& shape) const override {
    return make_kernel(network, input_weight, parameters, shape);
  }
  [[nodiscard]] std::unique_ptr<DriftKernel<float>> kernel(WorkingParameters<float>& parameters,
                                                           const JetShape& shape) const override {
    return make_kernel(network, input_weight, parameters, shape);
  }

  void start(Parameters& parameters, const DriftOptions& /*given*/,
             const StartingPoint& start) const override {
    network.randomize(parameters, 0.1, start.seed);
    const Slot first = network.layers[0].weight;
    randomize(parameters, first, 1 / std::sqrt(static_cast<double>(leading)), start.seed);
    to_kernel(parameters, parameters.values());
    const auto variables = static_cast<double>(leading + input_weight.cols);
    randomize(parameters, input_weight, 1 / std::sqrt(variables), start.seed);
  }

  void describe(const Parameters& parameters, const Units& units,
                std::vector<NamedArray>& arrays) const override {
    for (std::size_t n = 0; n < network.layers.size(); ++n) {
      const auto [weight, bias] = network.layers[n];
      AffineMap layer{as_matrix(parameters[weight]), as_matrix(parameters[bias])};
      if (n == 0) layer = layer.after(to_internal(units.states));
      if (n == 0 && input_weight.size() > 0) {
        const AffineMap forced = AffineMap{as_matrix(parameters[input_weight]), layer.offset}.after(
            to_internal(units.inputs));
        arrays.push_back(named_matrix(input_name, forced.matrix));
        layer.offset = forced.offset;
      }
      if (n + 1 == network.layers.size()) layer = to_user(velocity_units(units)).after(layer);
      const std::string name = "drift.layer" + std::to_string(n + 1);
      arrays.push_back(named_matrix(name + ".weight", layer.matrix));
      arrays.push_back(named_vector(name + ".bias", layer.offset));
    }
  }

  /// The network sees the leading states alone.
  void to_kernel(const Parameters& /*parameters*/, std::span<double> values) const override {
    const View<double> first = network.layers[0].weight.in(values.data());
    const View<double> unseen = first.columns({leading, first.cols});
    for_each_entry(unseen, [=](Index i, Index j) { unseen(i, j) = 0; });
  }

  Network network;
  Index leading;
  Slot input_weight;  // of the first layer; empty without inputs
};

}  // namespace

std::unique_ptr<Drift> make_network_term(const MlpSpec& spec, const ModelSpec& model, Index leading,
                                         Parameters& parameters, const Units& units) {
  return std::make_unique<MlpDrift>(spec, model, leading, parameters, units.inputs.size());
}

}  // namespace hsde
