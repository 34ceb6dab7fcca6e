#pragma once

#include <memory>
#include <span>
#include <vector>

#include "inference/driver.hpp"
#include "inference/problem.hpp"
#include "objective/objective.hpp"

namespace hsde {

/// The nELBO of all ranks plus the priors, with its gradient. An evaluation sends one control point
/// to a neighbour and back, and makes one allreduce, whatever the length of the data.
class Loss {
 public:
  /// Collective.
  Loss(Problem& problem, bool deterministic, Timers& timers);

  /// At the problem's present values. The pass visits the fraction `batch` of the segments. Any
  /// rank's `requests` become everyone's. Collective.
  double evaluate(const Pass& pass, double batch, Requests& requests);

  /// Only fills `pass.losses`, with no gradient. Collective.
  void measure(const Pass& pass);

  /// Of the last evaluation; zero for what is fixed, and the same on every rank.
  [[nodiscard]] std::span<double> shared_gradient() {
    return std::span(message_).subspan(header_size);
  }
  /// Evaluations add to it: whoever uses it clears it.
  [[nodiscard]] DistributedVector& points_gradient() { return points_gradient_; }

  /// See Objective::grade_times. Collective.
  void grade_times(std::span<const Range> runs);
  [[nodiscard]] const Objective& objective() const { return *objective_; }

 private:
  static constexpr Index header_size = 3;  // the loss, and the two requests

  Problem* problem_;
  Timers* timers_;
  std::unique_ptr<Objective> objective_;
  std::vector<double> message_;
  DistributedVector points_gradient_;
};

}  // namespace hsde
