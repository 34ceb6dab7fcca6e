#pragma once

#include <deque>

#include "linalg/dense.hpp"

namespace hsde {

/// A vector in the model's free entries, which all ranks hold, and in the moments of this rank's
/// control points.
struct JointVector {
  Vector model, points;
};

/// What natural-gradient learning carries from step to step, beside the values.
struct NaturalState {
  static constexpr Index most_pairs = 8;
  /// The vectors of the posterior's size that it holds in all.
  static constexpr Index vectors = 2 * most_pairs + 8;

  /// A step, and the change that it made to the gradient.
  struct Pair {
    JointVector step, change;
    double curvature = 0;  // their product
  };
  std::deque<Pair> pairs;  // the oldest first

  // These stand still for a round of steps.
  Matrix model_metric;
  double doubling_time = 0;  // by which the times are graded
  double weight_noise = 0;   // what draws of the weights would add to the loss

  Index round_steps = 0;  // so far; 0 between rounds
  double damping = 1;     // of the model's metric
  Numbers gains;          // of the last steps

  /// Lists what all ranks hold, for linear/saved_numbers.hpp.
  template <class Self, class Archive>
  static void fields(Self& self, Archive& archive) {
    archive(self.model_metric, self.doubling_time, self.weight_noise, self.round_steps,
            self.damping, self.gains);
    archive.length(self.pairs);
    for (auto& pair : self.pairs) archive(pair.step.model, pair.change.model, pair.curvature);
  }
};

}  // namespace hsde
