#include "posterior/control_points.hpp"

#include "linalg/factor.hpp"

namespace hsde {

ControlPoint::ControlPoint(const Posterior& family, const Partition& partition)
    : moments(family.blocks()),
      family_(&family),
      partition_(&partition),
      blocks_(family.blocks()),
      eigensolver_(blocks_),
      packed_(family.point_size()),
      floors_(blocks_.dim) {
  for (auto* square : {&factor_, &factor_bar_, &inverse_, &matrix_, &work_}) {
    *square = Batch<double>(blocks_.dim, blocks_.dim);
  }
}

template <class Visit>
void ControlPoint::for_each_block(Visit visit) const {
  blocks_.for_each([&](Range block) {
    visit(block, packed_.middle_rows(blocks_.dim + block.begin * (blocks_.size + 1) / 2,
                                     triangle_size(block.size())));
  });
}

ConstLanes<double> ControlPoint::gather(std::span<const double> from) {
  for (Index lane = 0; lane < lanes<double>; ++lane) {
    for (Index i = 0; i < packed_.rows; ++i) packed_(i).set(lane, from[offsets_[lane] + i]);
  }
  return packed_;
}

void ControlPoint::scatter(std::span<double> out, bool only_owned) const {
  for (Index lane = 0; lane < count_; ++lane) {
    if (only_owned && owned_[lane] == 0) continue;
    for (Index i = 0; i < packed_.rows; ++i) out[offsets_[lane] + i] = packed_(i)[lane];
  }
}

void ControlPoint::pack(ConstLanes<double> covariance) {
  Index entry = blocks_.dim;
  blocks_.for_each_lower([&](Index i, Index j) { packed_(entry++) = covariance(i, j); });
}

void ControlPoint::load(const Segments& batch, Index j, std::span<const double> points) {
  count_ = batch.count;
  for (Index lane = 0; lane < lanes<double>; ++lane)
    offsets_[lane] = family_->offset(*partition_, *batch.segments[lane], j);
  owned_ = batch.active() * batch.gather([&](const Segment& segment) {
    return j + 1 < family_->points_of(segment).size() || segment.closes_trial;
  });
  assign(moments.mean, gather(points).middle_rows(0, blocks_.dim));
  for_each_block(
      [&](Range block, Lanes<double> part) { unpack_factor(factor_.block(block), part); });
  blocks_.multiply_all_symmetric(moments.covariance, factor_, factor_.transposed());
}

void ControlPoint::write_moments(std::span<double> out) {
  assign(packed_.middle_rows(0, blocks_.dim), moments.mean);
  pack(moments.covariance);
  scatter(out, false);
}

// L_bar is the lower triangle of 2 S_bar L, so L^T L_bar has the lower triangle of 2 L^T S_bar L.
void ControlPoint::write_gradient(std::span<const double> points_bar,
                                  std::span<double> moments_bar) {
  gather(points_bar);
  for_each_block([&](Range block, Lanes<double> part) {
    factor_gradient(factor_bar_.block(block), factor_.block(block), part);
    invert_lower(inverse_.block(block), factor_.block(block));
  });
  blocks_.multiply_all_symmetric(matrix_, factor_.transposed(), factor_bar_);
  blocks_.multiply_all(work_, matrix_, inverse_);
  blocks_.multiply_all_symmetric(matrix_, inverse_.transposed(), work_);
  assign(matrix_.diagonal(), matrix_.diagonal(), 0.5);
  pack(matrix_);
  scatter(moments_bar, true);
}

void ControlPoint::move(std::span<const double> step, Pack<double> length,
                        std::span<double> points) {
  constexpr double least_fraction = 1e-13;  // of the largest eigenvalue; L stays invertible
  blocks_.for_each_lower([&](Index i, Index j) { matrix_(i, j) = moments.covariance(i, j); });
  eigensolver_.decompose(matrix_);
  const ConstLanes<double> values = eigensolver_.values();
  blocks_.for_each([&](Range block) {
    Pack<double> least = values(block.begin);
    Pack<double> largest = least;
    for (Index i = block.begin + 1; i < block.end; ++i) {
      least = min(least, values(i));
      largest = max(largest, values(i));
    }
    fill(floors_.middle_rows(block), max(least / 10, min(least, least_fraction * largest)));
  });

  gather(step);
  Index entry = blocks_.dim;
  blocks_.for_each_lower([&](Index i, Index j) {
    matrix_(i, j) = moments.covariance(i, j) + length * packed_(entry++);
  });
  eigensolver_.decompose(matrix_);
  const ConstLanes<double> vectors = eigensolver_.vectors();
  blocks_.for_each_entry(
      [&](Index i, Index j) { work_(i, j) = max(values(i), floors_(i)) * vectors(i, j); });
  blocks_.multiply_all_symmetric(matrix_, vectors.transposed(), work_);
  for (Index i = 0; i < blocks_.dim; ++i) packed_(i) = moments.mean(i) + length * packed_(i);
  factor_into(points);
}

void ControlPoint::set(std::span<const double> wanted, std::span<double> points) {
  gather(wanted);
  Index entry = blocks_.dim;
  blocks_.for_each_lower([&](Index i, Index j) { matrix_(i, j) = packed_(entry++); });
  factor_into(points);
}

void ControlPoint::factor_into(std::span<double> points) {
  for_each_block([&](Range block, Lanes<double> part) {
    eliminate(matrix_.block(block), block.size());
    pack_factor(part, matrix_.block(block));
  });
  scatter(points, true);
}

}  // namespace hsde
