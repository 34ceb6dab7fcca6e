#include "linalg/factor.hpp"
#include "posterior/bernstein.hpp"
#include "posterior/first_guess.hpp"
#include "posterior/posterior.hpp"

namespace hsde {
namespace {

/// On each element, Bezier curves of degree p (docs/method.md, "Elements"):
///
///     m = sum_j B_j m_j,   S = sum_j B_j L_j L_j^T
///
/// A control point is m_j, then each block of L_j packed as in linalg/factor.hpp.
class ElementPosterior final : public GaussianPosterior {
 public:
  ElementPosterior(Blocks covariance, Index curve_degree)
      : pattern(covariance), degree(curve_degree) {}

  [[nodiscard]] std::unique_ptr<PosteriorKernel<double>> kernel(
      const Partition& partition, WorkingParameters<double>& parameters) const override;
  [[nodiscard]] std::unique_ptr<PosteriorKernel<float>> kernel(
      const Partition& partition, WorkingParameters<float>& parameters) const override;

  [[nodiscard]] Index point_size() const override { return pattern.dim + pattern.lower_size(); }
  [[nodiscard]] Blocks blocks() const override { return pattern; }

  [[nodiscard]] Range points_of(const Segment& segment) const override {
    const Index first = segment.id * degree + segment.trial;
    return {first, first + degree + 1};
  }

  void start(const Partition& partition, const StartingPoint& start, Parameters& /*parameters*/,
             std::span<double> points) const override {
    const FirstGuess guess(partition, start);
    for (const Segment& segment : partition.mesh.segments) {
      for (Index j = 0; j <= degree; ++j) {
        const auto point = points.subspan(offset(partition, segment, j), point_size());
        guess.states_at(segment, static_cast<double>(j) / static_cast<double>(degree), point);
        Index entry = pattern.dim;
        pattern.for_each_lower([&](Index row, Index col) {
          point[entry++] = row == col ? std::log(start.state_sd[row]) : 0;
        });
      }
    }
  }

  Blocks pattern;
  Index degree;
};

template <class T>
class ElementKernel final : public PosteriorKernel<T> {
 public:
  ElementKernel(const ElementPosterior& family, const Partition& partition)
      : family_(&family),
        partition_(&partition),
        blocks_(family.pattern),
        dim_(blocks_.dim),
        count_(family.degree + 1),
        weights_(count_, 2),
        curves_(count_, family.point_size()),
        curves_bar_(count_, family.point_size()),
        packed_(family.point_size(), 2),
        matrix_(dim_, dim_),
        factor_bar_(dim_, dim_) {
    for (Index j = 0; j < count_; ++j) factors_.emplace_back(dim_, dim_);
  }

  void load(const SegmentBatch<T>& batch, std::span<const double> points) override {
    batch_ = batch;
    inverse_length_ =
        batch.gather([](const Segment& s) { return s.length > 0 ? 1 / s.length : 0; });
    for (Index lane = 0; lane < lanes<T>; ++lane)
      offsets_[lane] = family_->offset(*partition_, *batch.segments[lane], 0);
    const auto offsets = offsets_;  // a copy, which no store below can change
    for (Index i = 0, size = curves_.size(); i < size; ++i) {
      Pack<T> entry = 0;
#pragma GCC unroll 16
      for (Index lane = 0; lane < lanes<T>; ++lane)
        entry.set(lane, static_cast<T>(points[offsets[lane] + i]));
      curves_.data[i] = entry;
    }
    for (Index j = 0; j < count_; ++j) {
      square_factor(triangle(curves_, j), factors_[j]);
    }
    fill(curves_bar_, 0);
  }

  void marginal(Pack<T> position, bool with_rates, Marginal<T>& q) override {
    columns_ = with_rates ? 2 : 1;
    set_bernstein_weights<T>(weights_, position, inverse_length_);
    multiply(packed_.columns(0, columns_), curves_.transposed(), weights_.columns(0, columns_));
    unpack(0, q.mean, q.covariance);
    if (with_rates) unpack(1, q.mean_rate, q.covariance_rate);
  }

  void pull_back(const Marginal<T>& q_bar) override {
    pack(0, q_bar.mean, q_bar.covariance);
    if (columns_ == 2) pack(1, q_bar.mean_rate, q_bar.covariance_rate);
    multiply(curves_bar_.transposed(), packed_.columns(0, columns_),
             weights_.columns(0, columns_).transposed(), Store::add);
  }

  double store_gradient(std::span<double> points_bar) override {
    for (Index j = 0; j < count_; ++j) square_factor_adjoint(triangle(curves_bar_, j), factors_[j]);
    Pack<T> total = 0;
    const auto offsets = offsets_;
    const Index count = batch_.count;
    for (Index i = 0, size = curves_bar_.size(); i < size; ++i) {
      const Pack<T> entry = curves_bar_.data[i];
      total += entry;
#pragma GCC unroll 16
      for (Index lane = 0; lane < lanes<T>; ++lane) {
        if (lane < count) points_bar[offsets[lane] + i] += entry[lane];
      }
    }
    return sum(total);
  }

 private:
  /// The part of control point j that follows the mean, as a column.
  [[nodiscard]] Lanes<T> triangle(Lanes<T> curves, Index j) const {
    return curves.transposed().column(j).middle_rows(dim_, blocks_.lower_size());
  }

  /// Calls `visit(block, its part of packed)`.
  template <class Visit>
  void for_each_block(Lanes<T> packed, Visit visit) const {
    blocks_.for_each([&](Range block) {
      visit(block,
            packed.middle_rows(block.begin * (blocks_.size + 1) / 2, triangle_size(block.size())));
    });
  }

  /// Writes L from the parameters in `packed`, and replaces them by the lower triangle of L L^T.
  void square_factor(Lanes<T> packed, Lanes<T> factor) {
    for_each_block(packed, [&](Range block, Lanes<T> part) {
      unpack_factor(factor.block(block), part);
      multiply_lower(matrix_.block(block), factor.block(block), factor.block(block).transposed(),
                     Triangle::upper);
    });
    pack_lower(packed, matrix_);
  }

  /// L_bar = 2 S_bar L.
  void square_factor_adjoint(Lanes<T> packed_bar, ConstLanes<T> factor) {
    unpack_symmetric(matrix_, packed_bar, 2);
    for_each_block(packed_bar, [&](Range block, Lanes<T> part) {
      multiply_lower(factor_bar_.block(block), matrix_.block(block), factor.block(block),
                     Triangle::lower);
      unpack_factor_adjoint(part, factor.block(block), factor_bar_.block(block));
    });
  }

  void pack_lower(Lanes<T> packed, ConstLanes<T> matrix) const {
    Index entry = 0;
    blocks_.for_each_lower([&](Index i, Index j) { packed(entry++) = matrix(i, j); });
  }

  void unpack_symmetric(Lanes<T> matrix, ConstLanes<T> packed, T factor) const {
    Index entry = 0;
    blocks_.for_each_lower(
        [&](Index i, Index j) { matrix(i, j) = matrix(j, i) = factor * packed(entry++); });
  }

  void pack(Index column, ConstLanes<T> mean, ConstLanes<T> covariance) {
    assign(packed_.column(column).middle_rows(0, dim_), mean);
    pack_lower(triangle(packed_.transposed(), column), covariance);
  }

  void unpack(Index column, Lanes<T> mean, Lanes<T> covariance) const {
    assign(mean, packed_.column(column).middle_rows(0, dim_));
    unpack_symmetric(covariance, triangle(packed_.transposed(), column), 1);
  }

  const ElementPosterior* family_;
  const Partition* partition_;
  Blocks blocks_;
  Index dim_, count_;
  SegmentBatch<T> batch_;
  std::array<Index, lanes<T>> offsets_{};
  Pack<T> inverse_length_ = 0;
  Index columns_ = 1;
  Batch<T> weights_;              // [p + 1, 2]: B_j and its rate
  Batch<T> curves_, curves_bar_;  // [p + 1, point size]: m_j, then the lower triangle of L_j L_j^T
  Batch<T> packed_;               // [point size, 2]: the same of q and of its rate
  Batch<T> matrix_, factor_bar_;
  std::vector<Batch<T>> factors_;
};

std::unique_ptr<PosteriorKernel<double>> ElementPosterior::kernel(
    const Partition& partition, WorkingParameters<double>& /*parameters*/) const {
  return std::make_unique<ElementKernel<double>>(*this, partition);
}

std::unique_ptr<PosteriorKernel<float>> ElementPosterior::kernel(
    const Partition& partition, WorkingParameters<float>& /*parameters*/) const {
  return std::make_unique<ElementKernel<float>>(*this, partition);
}

}  // namespace

std::unique_ptr<Posterior> make_posterior(const ElementSpec& spec, Model& model) {
  return std::make_unique<ElementPosterior>(Blocks(model.dim(), spec.block_size), spec.degree);
}

}  // namespace hsde
