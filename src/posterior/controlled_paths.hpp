#pragma once

#include <array>

#include "base/random.hpp"
#include "posterior/simulated_posterior.hpp"
#include "posterior/trial_encoder.hpp"

namespace hsde {

/// Steps a path of a SimulatedPosterior in each lane, and carries gradients back through a step.
/// The control shifts the noise of a Heun step, so its cost is exactly the divergence of the step.
template <class T>
class ControlledPaths {
 public:
  /// In a lane that has none to take, its length is 0.
  struct Step {
    Pack<T> time, length;
    Pack<T> number;  // of the lane's steps before it; keys its noise
  };

  ControlledPaths(const SimulatedPosterior& family, const Partition& partition,
                  ModelKernels<T>& model);

  /// Encodes the trials, and finds the law of their `first` states.
  void load(const SegmentBatch<T>& batch);
  [[nodiscard]] Index rows() const { return encoder_.states.rows; }
  [[nodiscard]] Pack<T> time_of(Index row) const { return encoder_.times(row); }

  /// A `sign` of -1 mirrors the noise.
  void draw_first(const Draws<T>& draws, Pack<T> sign, Lanes<T> x);
  /// The steps from now on lead to `row`.
  void aim_at(Index row);
  /// Moves x, and returns the cost.
  Pack<T> take(const Step& step, Draws<T> draws, Pack<T> sign, Lanes<T> x);

  /// Calls `visit(step)` for even steps between two times, and adds their count to `taken`.
  template <class Visit>
  void for_each_step(Pack<T> from, Pack<T> to, Pack<T>& taken, Visit visit) const {
    Pack<T> count = 0;
    for (Index lane = 0; lane < lanes<T>; ++lane)
      count.set(lane, static_cast<T>(family_->steps_over(to[lane] - from[lane])));
    const Pack<T> length = (to - from) / max(count, 1);
    for (Pack<T> n = 0; any_less(n, count); n += 1)
      visit(Step{from + min(n, count) * length, if_less(n, count, length, 0), taken + n});
    taken += count;
  }

  // The adjoints, each of the last call, and last to first. They add to the parameters' gradient.

  /// Turns `x_bar` from the gradient after the step to that before. The cost counts `weight` times.
  void take_adjoint(Pack<T> weight, Lanes<T> x_bar);
  void aim_adjoint();
  /// Of `draw_first` and `load`. `first_bar` is the gradient of `first` by other ways.
  void load_adjoint(ConstLanes<T> x_bar, const Marginal<T>& first_bar);

  Marginal<T> first;

 private:
  void gather_context(Index row);
  void context_adjoint(Index row);
  void load_inputs(Pack<T> time, Lanes<T> inputs) const;

  const SimulatedPosterior* family_;
  const Partition* partition_;
  ModelKernels<T>* model_;
  Index dim_;
  SegmentBatch<T> batch_;
  TrialEncoder<T> encoder_;
  NetworkKernel<T> first_network_, aim_, control_;
  std::array<std::unique_ptr<DriftKernel<T>>, 2> drifts_;  // at the start of a step, and at its end
  Index row_ = 0;
  Pack<T> length_ = 0;
  Batch<T> context_, context_bar_, shift_, shift_bar_;
  Batch<T> packed_, packed_bar_, factor_, factor_bar_, first_noise_;
  Batch<T> seen_, seen_bar_;  // by the control: x, the clocks, the inputs
  Batch<T> guess_, end_inputs_;
  Batch<T> v_, noise_, shock_, slope_, work_;
};

}  // namespace hsde
