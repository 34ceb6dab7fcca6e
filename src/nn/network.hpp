#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "linalg/product.hpp"
#include "linalg/working_parameters.hpp"
#include "nn/activation.hpp"
#include "nn/jet.hpp"

namespace hsde {

/// Fills a block with uniform numbers of mean 0 and the given standard deviation.
void randomize(Parameters& parameters, Slot slot, double sd, std::int64_t seed);

/// A multilayer perceptron, whose last layer is linear.
struct Network {
  struct Layer {
    Slot weight, bias;
  };

  /// Adds blocks under `name`. `widths` runs from the input to the output.
  Network(Parameters& parameters, const std::string& name, const std::vector<Index>& widths,
          Activation sigma, bool learned);

  /// Weights that keep unit variance from layer to layer, but for a gain on the last.
  void randomize(Parameters& parameters, double output_gain, std::int64_t seed) const;

  /// Minus the log of a Gaussian prior on each layer, whose precision is its fan-in; or 0 if the
  /// network is fixed. Adds its gradient.
  double penalty(const Parameters& parameters, std::span<double> gradient) const;

  std::vector<Layer> layers;
  Activation activation;
};

/// Carries jets through a Network, and their gradients back.
template <class T>
class NetworkKernel {
 public:
  NetworkKernel(const Network& network, WorkingParameters<T>& parameters, JetShape shape,
                bool input_is_jet = false);

  /// Adds the jet of the network to `output`. Unless `input` is a jet too, it holds the points, and
  /// the directions are the coordinates. It must stay unchanged until `backward`. The
  /// column `shift`, if given, is added to the first layer's bias.
  void forward(ConstLanes<T> input, Lanes<T> output, ConstLanes<T> shift = {});

  /// The adjoint of the last `forward`: adds to `input_bar` and to the parameters' gradient.
  void backward(ConstLanes<T> output_bar, Lanes<T> input_bar);
  /// After `backward`, the gradient of `shift`, with a column for each point.
  [[nodiscard]] ConstLanes<T> shift_bar() const {
    return hidden_[0].bar.columns(0, shape_.points());
  }

 private:
  struct Hidden {
    Batch<T> before, after;  // the jets on either side of the activation
    Batch<T> slopes, bar;
  };

  void apply_layer(Index layer, ConstLanes<T> in, Lanes<T> out, Store store);
  void apply_layer_adjoint(Index layer, ConstLanes<T> in, ConstLanes<T> out_bar, Lanes<T> in_bar,
                           Store store);
  void apply_activation(Hidden& hidden);
  void apply_activation_adjoint(Hidden& hidden);
  void apply_first_activation_adjoint();

  const Network* network_;
  WorkingParameters<T>* parameters_;
  JetShape shape_;
  bool learned_;
  bool weights_are_slopes_;  // the first layer's, which then need no copy for each lane
  std::vector<Hidden> hidden_;
  ConstLanes<T> input_;
};

}  // namespace hsde
