#include "posterior/control_points.hpp"

#include "linalg/factor.hpp"

namespace hsde {

ControlPoint::ControlPoint(const Posterior& family, const Partition& partition)
    : moments(family.blocks()),
      bar(family.blocks()),
      family_(&family),
      partition_(&partition),
      dim_(family.blocks().dim),
      eigensolver_(dim_),
      packed_(family.point_size()) {
  for (auto* square : {&factor_, &factor_bar_, &inverse_, &matrix_, &work_}) {
    *square = Batch<double>(dim_, dim_);
  }
}

void ControlPoint::gather(std::span<const double> from) {
  for (Index lane = 0; lane < lanes<double>; ++lane) {
    for (Index i = 0; i < packed_.rows; ++i) packed_(i).set(lane, from[offsets_[lane] + i]);
  }
}

void ControlPoint::load(const Segments& batch, Index j, std::span<const double> points) {
  for (Index lane = 0; lane < lanes<double>; ++lane) {
    const Segment& segment = *batch.segments[lane];
    offsets_[lane] = family_->offset(*partition_, segment, j);
    owned_[lane] =
        lane < batch.count && (j + 1 < family_->points_of(segment).size() || segment.closes_trial);
  }
  gather(points);
  assign(moments.mean, packed_.middle_rows(0, dim_));
  unpack_factor(factor_, triangle());
  multiply_symmetric(moments.covariance, factor_, factor_.transposed());
}

// L_bar is the lower triangle of 2 S_bar L, so L^T L_bar has the lower triangle of 2 L^T S_bar L.
void ControlPoint::load_gradient(std::span<const double> points_bar) {
  gather(points_bar);
  assign(bar.mean, packed_.middle_rows(0, dim_));
  factor_gradient(factor_bar_, factor_, triangle());
  multiply_symmetric(matrix_, factor_.transposed(), factor_bar_);
  invert_lower(inverse_, factor_);
  multiply(work_, matrix_, inverse_);
  multiply_symmetric(bar.covariance, inverse_.transposed(), work_);
  assign(bar.covariance, bar.covariance, 0.5);
}

void ControlPoint::move(std::span<const double> step, Pack<double> length,
                        std::span<double> points) {
  constexpr double least_fraction =
      1e-13;  // of the largest eigenvalue; the factor stays invertible
  assign(matrix_, moments.covariance);
  eigensolver_.decompose(matrix_);
  const ConstLanes<double> values = eigensolver_.values();
  Pack<double> least = values(0);
  Pack<double> largest = values(0);
  for (Index i = 1; i < dim_; ++i) {
    least = min(least, values(i));
    largest = max(largest, values(i));
  }
  const Pack<double> floor = max(least / 10, min(least, least_fraction * largest));

  gather(step);
  Index entry = dim_;
  moments.blocks.for_each_lower([&](Index i, Index j) {
    matrix_(i, j) = moments.covariance(i, j) + length * packed_(entry++);
  });
  eigensolver_.decompose(matrix_);
  const ConstLanes<double> vectors = eigensolver_.vectors();
  for_each_entry(work_,
                 [&](Index i, Index j) { work_(i, j) = max(values(i), floor) * vectors(i, j); });
  multiply_lower(matrix_, vectors.transposed(), work_);
  eliminate(matrix_, dim_);
  pack_factor(triangle(), matrix_);
  for (Index i = 0; i < dim_; ++i) packed_(i) = moments.mean(i) + length * packed_(i);

  for (Index lane = 0; lane < lanes<double>; ++lane) {
    if (!owned_[lane]) continue;
    for (Index i = 0; i < packed_.rows; ++i) points[offsets_[lane] + i] = packed_(i)[lane];
  }
}

}  // namespace hsde
