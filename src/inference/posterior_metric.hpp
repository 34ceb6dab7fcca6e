#pragma once

#include "inference/condensed_system.hpp"
#include "inference/loss.hpp"

namespace hsde {

/// Steps of the control points in their moments, under the posterior's Fisher metric. Every vector
/// is laid out as the problem's points, and only the segments of `runs` are touched.
class PosteriorMetric {
 public:
  /// Collective.
  explicit PosteriorMetric(Problem& problem);

  /// Whether the problem has elements whose systems are small, and fit in memory beside `vectors`
  /// more of the points' size. `samples` are the times in an element. Collective.
  [[nodiscard]] static bool suits(const Problem& problem, int samples, Index vectors);

  /// Writes the moments of the present points.
  void moments(std::span<const Range> runs, std::span<double> out);
  /// Writes the gradient in the moments, from that of the last evaluation of `loss`.
  void gradient(std::span<const Range> runs, Loss& loss, std::span<double> out);

  /// Writes step = -F^-1 right_side at the present points, with the times of `pass`, and adds each
  /// segment's part of -step . right_side to `pass.losses`. Collective.
  void solve(const Loss& loss, const Pass& pass, std::span<const double> gradient,
             std::span<const double> right_side, std::span<double> step);

  /// Sets the points to `origin` plus their trial's length times `step`.
  void move(std::span<const Range> runs, std::span<const double> origin,
            std::span<const double> step, std::span<const double> lengths);

 private:
  /// Calls `visit(batch)` with `point_` at each control point of `points`.
  template <class Visit>
  void for_each_point(std::span<const Range> runs, std::span<const double> points, Visit visit);

  Problem* problem_;
  Fisher fisher_;
  std::array<CondensedSystem, 2> systems_;
  ControlPoint point_;
};

/// Gives `fine` the posterior of `coarse`, whose elements have a degree that is no higher.
/// Collective.
void elevate(const Problem& coarse, Problem& fine);

}  // namespace hsde
