#pragma once

#include <memory>

#include "base/random.hpp"
#include "linear/linear_paths.hpp"
#include "model/forcing.hpp"
#include "model/model.hpp"

namespace hsde {

/// Simulates the model's SDE, a path in each lane, by the stochastic Heun scheme. Each lane takes
/// steps of its own, so a path does not depend on its neighbours (docs/predict.md, "Simulation").
/// An exact model takes its exact transitions instead. So does a Mechanism its own, with one time
/// for all lanes.
class PriorPaths {
 public:
  /// Neighbouring paths share a draw of the parameters, as the lanes of a kernel must.
  static constexpr Index paths_a_draw = 8;
  static_assert(paths_a_draw % lanes<double> == 0);

  /// `draws` are the model's, or empty to keep its fitted values.
  explicit PriorPaths(ModelKernels<double>& model, Matrix draws = {});

  /// Gives the kernels draw `n`, modulo the number of draws.
  void take_draw(Index n);

  /// Takes up paths at `states` [K], in internal units.
  void start(ConstLanes<double> states, const Forcing& forcing);

  /// Moves each path on by `interval`, in typical gaps, from `time`. `draws.step` must differ from
  /// call to call. A path that diverges becomes NaN, and stays so. A `sign` of -1 mirrors the
  /// noise.
  void advance(Pack<double> time, Pack<double> interval, Draws<double> draws,
               Pack<double> sign = 1);

  [[nodiscard]] ConstLanes<double> states() const {
    return exact_ != nullptr ? exact_->states() : ConstLanes<double>(states_.column(0));
  }

 private:
  /// Evaluates the drift, and takes a step of the power iteration for its fastest rate in the
  /// lanes where `moving` is 1.
  void probe(Pack<double> time, Pack<double> moving);

  ModelKernels<double>* model_;
  std::unique_ptr<DriftKernel<double>> pair_, single_;
  Batch<double> states_, slopes_;  // [K, 2]: at x, and at x nudged along `direction_`
  Batch<double> stages_, direction_, noise_, shock_, guess_, value_;
  Forcing forcing_;
  Batch<double> inputs_;
  Pack<double> rate_ = 0;
  Matrix draws_;
  Index taken_ = -1;
  std::map<Index, LinearPaths> exact_paths_;  // of each draw that has been taken
  LinearPaths* exact_ = nullptr;
};

}  // namespace hsde
