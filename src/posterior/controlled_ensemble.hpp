#pragma once

#include "posterior/controlled_paths.hpp"

namespace hsde {

/// Many paths of a SimulatedPosterior, which can be stopped at any time. A lane has one trial.
class ControlledEnsemble {
 public:
  /// If `mirrored`, paths 2 n and 2 n + 1 have opposite noise.
  ControlledEnsemble(const SimulatedPosterior& family, const Partition& partition,
                     ModelKernels<double>& model, Index columns, const Draws<double>& key,
                     bool mirrored);

  /// Column j holds the paths with the numbers `first` + j `stride`, which key their noise.
  void start(const SegmentBatch<double>& batch, Pack<double> first, Index stride);
  /// A `time` that lies behind starts the paths anew.
  void go_to(Pack<double> time);

  Batch<double> states;  // [K, columns]

 private:
  void rewind();
  /// Keys the draws, and returns their sign.
  Pack<double> enter(Index column);

  ControlledPaths<double> paths_;
  Draws<double> draws_;
  bool mirrored_;
  Pack<double> first_ = 0, time_ = 0, taken_ = 0;
  Index stride_ = 1;
};

}  // namespace hsde
