#include "objective/fisher.hpp"

#include "linalg/factor.hpp"
#include "posterior/bernstein.hpp"

namespace hsde {
namespace {

/// The drift's Jacobian at the mean.
PathSettings at_the_mean() {
  PathSettings settings;
  settings.coefficients = StateRule::mean();
  return settings;
}

}  // namespace

Fisher::Curve::Curve(Index first, Index count, Index points)
    : entries{first, first + count},
      system(points * count + 1, points * count + 1),
      rows(count, 2 * count),
      gram(2 * count, 2 * count) {}

Fisher::Fisher(const Model& model, const Posterior& posterior, const Partition& partition,
               Index degree)
    : curves{Curve(0, model.dim(), degree + 1),
             Curve(model.dim(), posterior.blocks().lower_size(), degree + 1)},
      partition_(&partition),
      dim_(model.dim()),
      degree_(degree),
      model_(model),
      posterior_(as_gaussian(posterior).kernel(partition, model_.parameters)),
      point_(posterior, partition),
      q_(dim_),
      q_bar_(dim_),
      row_(model.channels()),
      frame_(posterior.blocks()),
      coefficients_(model_, at_the_mean()),
      projection_(dim_),
      inputs_(model.inputs()),
      bernstein_(degree + 1, 2),
      drift_(dim_, dim_),
      work_(dim_, dim_),
      push_(dim_),
      coupling_(2 * triangle_size(frame_.blocks.size)),
      coupled_(coupling_.rows) {}

/// From `column` on, the derivatives of `map` dm, with row i weighted by `weight(i)`.
template <class Weight>
void Fisher::set_mean_rows(Index column, ConstLanes<double> map, Weight weight) {
  for (Index i = 0; i < dim_; ++i) {
    assign(curves[0].rows.middle_rows(i, 1).columns(column, dim_), map.middle_rows(i, 1),
           sqrt(weight(i)));
  }
}

/// Of entry (i, j) of sym(`map` dS F^-T), in entry (a, b) of the lower triangle of dS.
Pack<double> Fisher::covariance_slope(ConstLanes<double> map, Index i, Index j, Index a,
                                      Index b) const {
  const ConstLanes<double> inverse = frame_.inverse;
  const auto half = [&](Index k, Index l) {
    return 0.5 * (map(i, k) * inverse(j, l) + map(j, k) * inverse(i, l));
  };
  return a == b ? half(a, a) : half(a, b) + half(b, a);
}

/// Likewise of the lower triangle of sym(`map` dS F^-T), in that of dS.
template <class Weight>
void Fisher::set_covariance_rows(Index column, ConstLanes<double> map, Weight weight) {
  Index row = 0;
  frame_.blocks.for_each_lower([&](Index i, Index j) {
    const Pack<double> root = sqrt(weight(i, j));
    Pack<double>* out = &curves[1].rows(row++, column);
    frame_.blocks.for_each_lower(
        [&](Index a, Index b) { *out++ = root * covariance_slope(map, i, j, a, b); });
  });
}

void Fisher::assemble(const SegmentBatch<double>& batch, const TimeRule& times,
                      const Grading<Pack<double>>& grading, const Vectors& vectors) {
  for (Curve& curve : curves) fill(curve.system, 0);
  const Coordinates<double>& whitened = model_.diffusion.whitened();
  const Pack<double> start = batch.gather([](const Segment& s) { return s.start; });
  const Pack<double> length = batch.gather([](const Segment& s) { return s.length; });
  posterior_->load(batch, vectors.points);
  const Draws<double> unused{};
  for (Index n = 0; n < times.size(); ++n) {
    const auto node = times.node(n, unused, &grading);
    posterior_->marginal(node.position, true, q_);
    batch.load_inputs(*partition_->trial_times, model_.model->units, node.position, inputs_);
    model_.diffusion.center_at(q_.mean);
    frame_.enter(q_, whitened);
    coefficients_.estimate({&q_, &unused, start + length * node.position, inputs_}, frame_);
    projection_.solve(coefficients_.tensor(1), frame_);
    set_bernstein_weights<double>(bernstein_, node.position, if_less(0, length, 1 / length, 0));
    add_time(length * node.weight);
  }
  add_rows(batch);
  for (Index j = 0; j <= degree_; ++j) {
    point_.load(batch, j, vectors.points);
    frame_.enter(point_.moments, whitened);
    add_point(batch, j, vectors);
  }
}

// With A = J + P, and R = dS' - A dS - dS A^T in the eigenframe, the metric gains at the rate
//
//     |dm' - J dm|^2 + sum over i and j of R_ij^2 / (2 (s_i + s_j))
void Fisher::add_time(Pack<double> weight) {
  const ConstLanes<double> s = frame_.variances();
  const auto of_mean = [&](Index /*i*/) { return weight; };
  const auto of_covariance = [&](Index i, Index j) {
    return weight / ((i == j ? 2 : 1) * (s(i) + s(j)));
  };
  assign(work_, coefficients_.tensor(1), -1);
  frame_.blocks.multiply_right(drift_, work_, frame_.inverse);
  set_mean_rows(0, frame_.inverse, of_mean);
  set_mean_rows(dim_, drift_, of_mean);
  add(work_, projection_.excess, -1);
  assign(work_, work_, 2);
  frame_.blocks.multiply_right(drift_, work_, frame_.inverse);
  set_covariance_rows(0, frame_.inverse, of_covariance);
  set_covariance_rows(curves[1].entries.size(), drift_, of_covariance);

  for (Curve& curve : curves) multiply_symmetric(curve.gram, curve.rows.transposed(), curve.rows);
  add_couplings(weight);
  for (Curve& curve : curves) scatter(curve);
}

/// The entries of R between two blocks. Each depends on those two alone, and not on their rates.
void Fisher::add_couplings(Pack<double> weight) {
  const Blocks blocks = frame_.blocks;
  const ConstLanes<double> s = frame_.variances();
  const Index n = curves[1].entries.size();
  const Lanes<double> gram = curves[1].gram.block({n, 2 * n});
  for (Index i = blocks.size; i < dim_; ++i) {
    for (Index j = 0; j < i - i % blocks.size; ++j) {
      Index count = 0;
      for (const Index first : {i - i % blocks.size, j - j % blocks.size}) {
        Index unknown = first * (blocks.size + 1) / 2;
        for (Index a = first; a < std::min(first + blocks.size, dim_); ++a) {
          for (Index b = first; b <= a; ++b) {
            coupled_[count] = unknown++;
            coupling_(count++) = covariance_slope(drift_, i, j, a, b);
          }
        }
      }
      const Pack<double> share = weight / (s(i) + s(j));
      for (Index k = 0; k < count * count; ++k) {
        gram(coupled_[k / count], coupled_[k % count]) +=
            share * coupling_(k / count) * coupling_(k % count);
      }
    }
  }
}

/// Adds the curve's `gram` to the pairs of control points, by the present Bernstein weights.
void Fisher::scatter(Curve& curve) const {
  const Index n = curve.entries.size();
  const Lanes<double> gram = curve.gram;
  for (Index k = 0; k <= degree_; ++k) {
    const Pack<double> value_k = bernstein_(k, 0);
    const Pack<double> rate_k = bernstein_(k, 1);
    for (Index j = 0; j <= degree_; ++j) {
      if (place_of(j, degree_) < place_of(k, degree_)) continue;
      const Pack<double> value_j = bernstein_(j, 0);
      const Pack<double> rate_j = bernstein_(j, 1);
      const Lanes<double> block = curve.system.middle_rows(place_of(j, degree_) * n, n)
                                      .columns(place_of(k, degree_) * n, n);
      for_each_entry(block, [=](Index a, Index b) {
        block(a, b) += rate_j * (rate_k * gram(a, b) + value_k * gram(a, n + b)) +
                       value_j * (rate_k * gram(n + a, b) + value_k * gram(n + a, n + b));
      });
    }
  }
}

// By Price's theorem, the Hessian of an expectation in m is twice its gradient in S. The initial
// divergence has an entropy too, whose part `add_point` takes back.
void Fisher::add_rows(const SegmentBatch<double>& batch) {
  Curve& means = curves[0];
  fill(means.gram, 0);
  const auto add_at = [&](Pack<double> position, auto term) {
    posterior_->marginal(position, false, q_);
    term();
    assign(means.gram.block({dim_, 2 * dim_}), q_bar_.covariance, 2);
    set_bernstein_weights<double>(bernstein_, position, 0);
    scatter(means);
  };
  const Pack<double> opens = batch.gather([](const Segment& s) { return s.opens_trial; });
  if (sum(opens) > 0) add_at(0, [&] { model_.initial.divergence(q_, opens, &q_bar_); });
  for (Index n = 0, rows = batch.most_rows(); n < rows; ++n) {
    add_at(batch.load_row(*partition_, n, row_),
           [&] { model_.likelihood->convex_loss(q_, row_, q_bar_); });
  }
}

// The information of a trial's first marginal, the right side, and damping of S_j. Where the
// gradient outweighs the information, the damping lets a variance fall to a tenth, or nearly
// double.
void Fisher::add_point(const SegmentBatch<double>& batch, Index j, const Vectors& vectors) {
  constexpr double damping = 4.4;
  const Pack<double> owned = point_.owned();
  // A trial of one row has a first marginal and nothing else. Its other points must not be free.
  const Pack<double> first = batch.gather(
      [&](const Segment& segment) { return j == 0 ? segment.opens_trial : segment.length == 0; });
  const ConstLanes<double> s = frame_.variances();
  const ConstLanes<double> gradient = point_.gather(vectors.gradient);
  fill(push_, 0);
  Index entry = dim_;
  frame_.blocks.for_each_lower([&](Index a, Index b) {
    const Index begin = a - a % frame_.blocks.size;
    for (Index i = begin; i < std::min(begin + frame_.blocks.size, dim_); ++i)
      push_(i) += gradient(entry) * frame_.basis(a, i) * frame_.basis(b, i);
    ++entry;
  });
  for (Index i = 0; i < dim_; ++i) push_(i) = damping * owned * abs(push_(i));
  set_mean_rows(0, frame_.inverse, [&](Index i) { return first / s(i); });
  set_covariance_rows(0, frame_.inverse, [&](Index i, Index k) {
    const Pack<double> sum = s(i) + s(k);
    return (first / (s(i) * s(k)) + (push_(i) * s(k) + push_(k) * s(i)) / (sum * sum)) /
           (i == k ? 2 : 1);
  });

  const ConstLanes<double> right_side = point_.gather(vectors.right_side);
  for (Curve& curve : curves) {
    const Index n = curve.entries.size();
    const Range place{place_of(j, degree_) * n, (place_of(j, degree_) + 1) * n};
    const Lanes<double> rows = curve.rows.columns(0, n);
    multiply(curve.system.block(place), rows.transposed(), rows, Store::add);
    assign(curve.system.transposed().column(curve.system.rows - 1).middle_rows(place),
           right_side.middle_rows(curve.entries), owned);
  }
}

}  // namespace hsde
