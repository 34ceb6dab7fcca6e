#pragma once

#include <array>
#include <span>

#include "helmholtz/coefficients.hpp"
#include "helmholtz/projection.hpp"
#include "objective/time_rule.hpp"
#include "posterior/control_points.hpp"

namespace hsde {

/// The linear system of a natural-gradient step, one element in each lane (docs/method.md, "The
/// natural gradient"). The unknowns are the moments of the control points. For a linear Gaussian
/// model the matrix is the nELBO's Hessian in them.
class Fisher {
 public:
  /// The means and the covariances are orthogonal in this metric, so each has a system of its own.
  struct Curve {
    Curve(Index first, Index count, Index points);

    Range entries;         // of a control point
    Batch<double> system;  // the lower triangle of the matrix, and below it the right side
    Batch<double> rows;    // [n, 2 n]: at one time, the residual's derivatives in v' and in v
    Batch<double> gram;    // rows^T rows
  };

  /// The arguments must outlive it.
  Fisher(const Model& model, const Posterior& posterior, const Partition& partition, Index degree);

  /// Takes up the model's present values.
  void refresh() { model_.refresh(); }

  /// Each is laid out as the control points, and the last two are in the moments.
  struct Vectors {
    std::span<const double> points, gradient, right_side;
  };
  /// Writes each curve's `system`. The sum over the elements is that of the trial.
  void assemble(const SegmentBatch<double>& batch, const TimeRule& times,
                const Grading<Pack<double>>& grading, const Vectors& vectors);

  /// The order of an element's points in a system: the interior ones, then the first and the last.
  [[nodiscard]] static Index place_of(Index j, Index degree) {
    return j == 0 ? degree - 1 : j == degree ? degree : j - 1;
  }

  std::array<Curve, 2> curves;

 private:
  void add_time(Pack<double> weight);
  void add_couplings(Pack<double> weight);
  void scatter(Curve& curve) const;
  void add_rows(const SegmentBatch<double>& batch);
  void add_point(const SegmentBatch<double>& batch, Index j, const Vectors& vectors);
  [[nodiscard]] Pack<double> covariance_slope(ConstLanes<double> map, Index i, Index j, Index a,
                                              Index b) const;
  template <class Weight>
  void set_mean_rows(Index column, ConstLanes<double> map, Weight weight);
  template <class Weight>
  void set_covariance_rows(Index column, ConstLanes<double> map, Weight weight);

  const Partition* partition_;
  Index dim_, degree_;
  ModelKernels<double> model_;
  std::unique_ptr<PosteriorKernel<double>> posterior_;
  ControlPoint point_;
  Marginal<double> q_, q_bar_;
  Observed<double> row_;
  Eigenframe<double> frame_;
  Coefficients<double> coefficients_;
  LinearProjection<double> projection_;
  Batch<double> inputs_, bernstein_;
  Batch<double> drift_, work_, push_, coupling_;
  std::vector<Index> coupled_;  // the unknowns of which `coupling_` has the slopes
};

}  // namespace hsde
