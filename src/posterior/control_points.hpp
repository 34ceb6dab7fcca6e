#pragma once

#include <span>

#include "linalg/eigensolver.hpp"
#include "posterior/posterior.hpp"

namespace hsde {

/// One control point of each element of a batch, as its moments: m_j, and S_j = L_j L_j^T. The
/// curves are linear in these. Every span is laid out as the partition's control points; one of
/// moments holds m, and then the lower triangles of the blocks of S.
class ControlPoint {
 public:
  using Segments = SegmentBatch<double>;

  ControlPoint(const Posterior& family, const Partition& partition);

  /// Takes point `j` of each element.
  void load(const Segments& batch, Index j, std::span<const double> points);

  /// This point's part of `from`, until the next call of any member.
  ConstLanes<double> gather(std::span<const double> from);

  void write_moments(std::span<double> out);
  /// Writes the gradient in the moments, from that in the point's own parameters.
  void write_gradient(std::span<const double> points_bar, std::span<double> moments_bar);

  /// Writes to `points` the moments plus `length` times `step`. No eigenvalue of a block of S falls
  /// below a tenth of the least that it had.
  void move(std::span<const double> step, Pack<double> length, std::span<double> points);
  /// Writes to `points` the point with the `wanted` moments.
  void set(std::span<const double> wanted, std::span<double> points);

  /// 1 where the lane owns its point. An element leaves its last to the next, unless it ends the
  /// trial.
  [[nodiscard]] Pack<double> owned() const { return owned_; }

  Marginal<double> moments;  // without rates

 private:
  /// Calls `visit(block, its part of packed_)`.
  template <class Visit>
  void for_each_block(Visit visit) const;
  void pack(ConstLanes<double> covariance);
  /// Turns `matrix_` into the parameters of its factor, and writes the point.
  void factor_into(std::span<double> points);
  void scatter(std::span<double> out, bool only_owned) const;

  const Posterior* family_;
  const Partition* partition_;
  Blocks blocks_;
  Index count_ = 0;  // of lanes in use
  std::array<Index, lanes<double>> offsets_{};
  Pack<double> owned_ = 0;
  Eigensolver<double> eigensolver_;
  Batch<double> packed_;  // [point size]
  Batch<double> floors_;  // [K]
  Batch<double> factor_, factor_bar_, inverse_, matrix_, work_;
};

}  // namespace hsde
