#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "helmholtz/path_cost.hpp"
#include "objective/time_rule.hpp"
#include "posterior/posterior.hpp"

namespace hsde {

enum class Precision { double_precision, single_precision };

/// What one evaluation visits, and with which draws.
struct Pass {
  std::span<const Range> runs;  // of the partition's segments
  const TimeRule* times = nullptr;
  std::int64_t seed = 0;
  std::int64_t step = 0;
  double kl_weight = 1;  // positive; scales the divergence's gradient, not its value
  /// Unless `grade_times` was called, times are graded for spikes this long; if 0, they are even.
  double doubling_time = 0;
  /// Unless empty, it gains each segment's part of the loss, with the divergence weighted.
  std::span<double> losses{};
};

/// Buffers that an evaluation adds to: laid out as the Parameters, and as the control points.
struct Gradient {
  std::span<double> shared, points;
};

/// One rank's part of the nELBO, in nats. Nothing here communicates; only a Gaussian process
/// allocates.
class Objective {
 public:
  virtual ~Objective() = default;

  /// At the model's present parameters, and with the gradient unless that is null. The result is
  /// not finite if the control points' gradient is not.
  virtual double evaluate(const Pass& pass, std::span<const double> points,
                          const Gradient* gradient) = 0;

  /// The priors' part of the loss, at the parameters of the last `evaluate`. Adds its gradient.
  virtual double penalty(std::span<double> shared_gradient) = 0;

  /// From now on, grades the times in the segments of `runs` toward this posterior's spikes.
  virtual void grade_times(std::span<const double> /*points*/, std::span<const Range> /*runs*/) {}

  /// How a pass grades the times of one of the partition's segments, if it does.
  [[nodiscard]] virtual Grading<double> grading(const Segment& /*segment*/,
                                                const Pass& /*pass*/) const {
    return {1, 1};
  }
  template <class T>
  [[nodiscard]] Grading<Pack<T>> grading_of(const SegmentBatch<T>& batch, const Pass& pass) const {
    return {batch.gather([&](const Segment& s) { return grading(s, pass).before; }),
            batch.gather([&](const Segment& s) { return grading(s, pass).after; })};
  }
};

/// The arguments must outlive the result.
[[nodiscard]] std::unique_ptr<Objective> make_objective(const Model& model,
                                                        const Posterior& posterior,
                                                        const Partition& partition,
                                                        const PathSettings& settings,
                                                        Precision precision);

}  // namespace hsde
