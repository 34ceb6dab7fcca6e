#include "objective/model_fisher.hpp"

#include <algorithm>

#include "helmholtz/eigenframe.hpp"
#include "linalg/factor.hpp"

namespace hsde {
namespace {

/// The mean square of the gradient of a log density, at a draw from that density.
class ModelFisher {
 public:
  ModelFisher(const Model& model, const Posterior& posterior, const Partition& partition,
              std::span<const Index> entries)
      : partition_(&partition),
        entries_(entries),
        model_(model),
        posterior_(as_gaussian(posterior).kernel(partition, model_.parameters)),
        drift_(model_.drift(JetShape::values(1))),
        frame_(posterior.blocks()),
        q_(model.dim()),
        point_(model.dim()),
        point_bar_(model.dim()),
        row_(model.channels()),
        z_(std::max(model.dim(), model.channels())),
        slope_(model.dim()),
        inputs_(model.inputs()),
        gradient_(std::ssize(entries)),
        score_(gradient_.rows),
        stiffness_(model.dim()),
        scores_(Matrix::Zero(32 * lanes<double>, gradient_.rows)),
        sum_(Matrix::Zero(gradient_.rows, gradient_.rows)) {
    fill(point_.covariance.diagonal(), 1e-12);
  }

  /// Each segment stands for `share` of them.
  void add_segments(const SegmentBatch<double>& batch, std::span<const double> points,
                    const TimeRule& times, const Grading<Pack<double>>& grading, double share) {
    const Pack<double> start = batch.gather([](const Segment& s) { return s.start; });
    const Pack<double> length = batch.gather([](const Segment& s) { return s.length; });
    const Pack<double> rows = batch.gather([](const Segment& s) { return s.rows.size(); });
    for (Index lane = 0; lane < lanes<double>; ++lane)
      draws_.unit[lane] = static_cast<std::uint32_t>(batch.segments[lane]->id);
    posterior_->load(batch, points);
    const Pack<double> weight = share * batch.active();
    for (Index n = 0; n < times.size(); ++n) {
      draws_.sample.fill(static_cast<std::uint32_t>(n));
      const auto node = times.node(n, draws_, &grading);
      batch.load_inputs(*partition_->trial_times, model_.model->units, node.position, inputs_);
      add_path(start + length * node.position, node.position, weight * length * node.weight);
      add_row(weight * rows / static_cast<double>(times.size()));
      close_score();
    }
  }

  /// The initial law sees `trials` states.
  void add_initial(double trials) {
    const Index count = 16 + 4 * triangle_size(q_.mean.rows);
    draws_.unit.fill(0);
    for (Index n = 0; n < count; ++n) {
      draws_.sample.fill(static_cast<std::uint32_t>(n));
      draws_.normal(Purpose::initial_state, 0, point_.mean);
      model_.initial.draw(point_.mean);
      model_.initial.divergence(point_, 1, &point_bar_);
      keep(trials / static_cast<double>(count * lanes<double>));
      close_score();
    }
  }

  [[nodiscard]] Matrix total() {
    settle();
    const Diffusion& diffusion = model_.model->diffusion;
    for (Index i = 0; i < diffusion.dim(); ++i) {
      for (Index j = diffusion.is_diagonal() ? i : 0; j <= i; ++j) {
        const auto found = std::ranges::find(
            entries_, diffusion.slot().offset + diffusion.diagonal_entry(i) - i + j);
        if (found == entries_.end()) continue;
        sum_.diagonal()(found - entries_.begin()) += sum(stiffness_(i) + stiffness_(j)) / 2;
      }
    }
    return sum_;
  }

 private:
  void draw_state(Pack<double> position) {
    posterior_->marginal(position, false, q_);
    frame_.enter(q_, model_.diffusion.whitened());
    const Lanes<double> z = z_.middle_rows(0, slope_.rows);
    draws_.normal(Purpose::coefficients, 0, z);
    scale_rows(z, frame_.roots, z);
    assign(point_.mean, q_.mean);
    multiply(point_.mean, frame_.basis, z, Store::add);
  }

  // Girsanov's density for the drift. The marginals stand still as G changes, which makes the
  // curvature of log G_kk the integral of the whitened precision of state k.
  void add_path(Pack<double> time, Pack<double> position, Pack<double> weight) {
    draw_state(position);
    for_each_entry(frame_.rotation(), [&](Index i, Index k) {
      stiffness_(k) +=
          weight * frame_.rotation()(i, k) * frame_.rotation()(i, k) * frame_.precisions(i);
    });
    drift_->forward({point_.mean, time, inputs_}, slope_);
    const Lanes<double> z = z_.middle_rows(0, slope_.rows);
    draws_.normal(Purpose::increment, 0, z);
    for (Index k = 0; k < z.rows; ++k) z(k) = if_less(z(k), 0, -1, 1);
    multiply(slope_, model_.diffusion.whitened().inverse.transposed(), z);
    drift_->backward(slope_, point_bar_.mean);
    keep(weight);
  }

  /// A row at the state that `add_path` drew.
  void add_row(Pack<double> weight) {
    const Lanes<double> z = z_.middle_rows(0, row_.value.rows);
    draws_.normal(Purpose::scoring, 0, z);
    model_.likelihood->observe(point_.mean, z, 0, row_.value);
    fill(row_.weight, 1);
    model_.likelihood->expected_loss(point_, row_, &point_bar_);
    keep(weight);
  }

  void keep(Pack<double> weight) {
    model_.take_lane_gradients(entries_, gradient_);
    add(score_, gradient_, sqrt(weight));
  }

  /// The parts of the model have independent draws, so one score serves for all of them.
  void close_score() {
    for (Index lane = 0; lane < lanes<double>; ++lane, ++waiting_) {
      for (Index i = 0; i < score_.rows; ++i) scores_(waiting_, i) = score_(i)[lane];
    }
    fill(score_, 0);
    if (waiting_ == scores_.rows()) settle();
  }

  void settle() {
    sum_.selfadjointView<Eigen::Lower>().rankUpdate(scores_.topRows(waiting_).transpose());
    waiting_ = 0;
  }

  const Partition* partition_;
  std::span<const Index> entries_;
  ModelKernels<double> model_;
  std::unique_ptr<PosteriorKernel<double>> posterior_;
  std::unique_ptr<DriftKernel<double>> drift_;
  Eigenframe<double> frame_;
  Marginal<double> q_, point_, point_bar_;
  Observed<double> row_;
  Draws<double> draws_{0, first_report_step};
  Batch<double> z_, slope_, inputs_, gradient_, score_, stiffness_;
  Matrix scores_;  // [some draws, entries], of which the first `waiting_` are not yet in the sum
  Index waiting_ = 0;
  Matrix sum_;  // its lower triangle
};

}  // namespace

Matrix model_fisher(const Model& model, const Posterior& posterior, const Partition& partition,
                    std::span<const double> points, std::span<const Index> entries,
                    const Objective& objective, const Pass& pass) {
  const Index wanted = 1000 + 8 * std::ssize(entries);  // draws
  const Index segments = partition.mesh.total_segments;
  const double chance = std::min(1.0, static_cast<double>(wanted) / static_cast<double>(segments));
  const TimeRule times = TimeRule::stratified(std::max<Index>(wanted / segments, 1));
  std::vector<Range> runs;
  for (Index i = 0; const Segment& segment : partition.mesh.segments) {
    if (uniform(0, Purpose::minibatch, first_report_step, segment.id) < chance)
      runs.push_back({i, i + 1});
    ++i;
  }
  ModelFisher fisher(model, posterior, partition, entries);
  for_each_batch<double>(partition.mesh.segments, runs, [&](const SegmentBatch<double>& batch) {
    fisher.add_segments(batch, points, times, objective.grading_of(batch, pass), 1 / chance);
  });
  if (!partition.mesh.segments.empty() && partition.mesh.segments[0].id == 0)
    fisher.add_initial(static_cast<double>(partition.trial_times->trials.size() + 1));
  return fisher.total().selfadjointView<Eigen::Lower>();
}

}  // namespace hsde
