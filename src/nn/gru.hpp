#pragma once

#include <cstdint>
#include <string>

#include "linalg/working_parameters.hpp"

namespace hsde {

/// A gated recurrent unit, with the gates stacked as (r, z, n):
///
///     r, z = sigmoid(W x + b + U h),   n = tanh(W x + b + r (U h + c)),   h <- n + z (h - n)
struct Gru {
  Gru(Parameters& parameters, const std::string& name, Index inputs, Index units);

  void randomize(Parameters& parameters, std::int64_t seed) const;
  [[nodiscard]] Index units() const { return recurrent.cols; }

  Slot input, bias, recurrent, recurrent_bias;  // W, b, U, c
};

/// Runs a Gru along a sequence in each lane. A row of each matrix here is one step.
template <class T>
class GruKernel {
 public:
  GruKernel(const Gru& gru, WorkingParameters<T>& parameters, Index max_steps);

  /// Returns the states [steps, H]. Where `present` [steps] is 0 the state is held, so the last row
  /// is each lane's final state. The arguments must stay unchanged until `backward`.
  ConstLanes<T> forward(ConstLanes<T> inputs, ConstLanes<T> present);

  /// Adds to the parameters' gradient. Destroys `states_bar`.
  void backward(Lanes<T> states_bar);

 private:
  const Gru* gru_;
  WorkingParameters<T>* parameters_;
  ConstLanes<T> inputs_, present_;
  Batch<T> states_;  // [1 + steps, H], from zero
  // Only these are kept for `backward`, so that a short trial stays in the second-level cache.
  Batch<T> gates_;             // [steps, 3 H]; afterwards, the gradient of W x + b
  Batch<T> recalled_;          // [steps, H]: U h + c, of the gate n
  Batch<T> carried_, slopes_;  // of one step: U h or its gradient; what `activate` leaves
};

}  // namespace hsde
