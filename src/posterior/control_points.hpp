#pragma once

#include <span>

#include "linalg/eigensolver.hpp"
#include "posterior/posterior.hpp"

namespace hsde {

/// One control point of each element of a batch, as its moments: m_j, and a full S_j = L_j L_j^T.
/// The curves are linear in these. Every span is laid out as the partition's control points.
class ControlPoint {
 public:
  using Segments = SegmentBatch<double>;

  ControlPoint(const Posterior& family, const Partition& partition);

  /// Takes point `j` of each element.
  void load(const Segments& batch, Index j, std::span<const double> points);

  /// Sets `bar` to the gradient in the moments, from that in the point's own parameters.
  void load_gradient(std::span<const double> points_bar);

  /// Writes to `points` the moments plus `length` times `step`, which holds m and then the lower
  /// triangle of S. No eigenvalue of S falls below a tenth of the least that it had.
  void move(std::span<const double> step, Pack<double> length, std::span<double> points);

  /// An element leaves its last point to the next, unless it ends the trial.
  [[nodiscard]] bool is_owned(Index lane) const { return owned_[lane]; }

  Marginal<double> moments, bar;  // without rates

 private:
  void gather(std::span<const double> from);
  [[nodiscard]] Lanes<double> triangle() const {
    return packed_.middle_rows(dim_, packed_.rows - dim_);
  }

  const Posterior* family_;
  const Partition* partition_;
  Index dim_;
  std::array<Index, lanes<double>> offsets_{};
  std::array<bool, lanes<double>> owned_{};
  Eigensolver<double> eigensolver_;
  Batch<double> packed_;  // [point size]
  Batch<double> factor_, factor_bar_, inverse_, matrix_, work_;
};

}  // namespace hsde
