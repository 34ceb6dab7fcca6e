#pragma once

#include <functional>

#include "filter/drift_field.hpp"
#include "filter/gaussian.hpp"
#include "filter/trial_rows.hpp"

namespace hsde {

/// A stretch of time, in typical gaps, over which the drift is taken to be affine.
struct Piece {
  [[nodiscard]] double middle() const { return start + length / 2; }

  double start = 0, length = 0;
  Forcing forcing;
  AffineMap drift;
  Transition half;     // over half the length
  Vector diffusion{};  // if G varies, the diagonal that stands for it here
};

/// Keeps the state Gaussian, with a full covariance, by linearising the model under that Gaussian.
/// For an affine drift it is the Kalman filter (docs/predict.md, "The Gaussian filter").
class GaussianFilter {
 public:
  /// How a gap is cut. With a short last piece the result is continuous in the parameters.
  /// Coarse ones are equal, and up to twice as long.
  enum class Pieces { equal, short_last, coarse };

  /// At the present values of the kernels.
  explicit GaussianFilter(ModelKernels<double>& model, Pieces pieces = Pieces::equal);

  /// Cuts the gaps to come as if the drift were at least this fast. A wide Gaussian averages the
  /// slopes of a drift that bends, and so misses how stiff it is for a single path.
  void expect_rate(double rate) { least_rate_ = rate; }

  /// The law of a trial's first state.
  [[nodiscard]] Gaussian initial() const;

  /// Takes `state` from the row before `row`, if there is one, to the time of `row`. `visit` sees
  /// each piece on the way. Fails if the state does not stay finite.
  void advance(Gaussian& state, const TrialRows& trial, Index row,
               const std::function<void(const Piece&)>& visit = {});

  /// Conditions `state` on each of `rows` in turn. Returns the sum of -log p(row | earlier rows).
  double run(Gaussian& state, const TrialRows& trial, Range rows);

  /// Fits the piece's drift to the model's, for states distributed as `middle`.
  void linearize(Piece& piece, const Gaussian& middle);

  struct Update {
    Potential site;   // the row's likelihood, as the filter takes it
    double loss = 0;  // -log p(row | earlier rows); of counts, an upper bound
  };
  /// Makes `state`, at the time of `row`, the Gaussian that is nearest to its posterior.
  Update update(Gaussian& state, const TrialRows& trial, Index row);

 private:
  /// The Gaussian with the posterior's mean and covariance, one channel after another.
  Update match_moments(Gaussian& state, const ChannelNoise<double>& noise);
  /// For the piece whose drift was fitted last.
  void fit_diffusion(Piece& piece);
  /// The Potential with the likelihood's expected slope and curvature under `about`.
  [[nodiscard]] Potential site(const Gaussian& about);
  [[nodiscard]] AffineMap fit_drift(double time, const Forcing& forcing, const Gaussian& about);
  double expected_loss(const Gaussian& about);

  ModelKernels<double>* model_;
  Pieces pieces_;
  double least_rate_ = 0;
  Matrix noise_;                   // G G^T
  Batch<double> points_, slopes_;  // the mean, and a pair about it along each axis
  DriftField field_;
  Piece repeated_;  // of an exact model without inputs: the last whole gap
  Marginal<double> q_, q_bar_;
  Observed<double> y_;
};

/// The filter's state at one row after another, without starting each time from the first.
class TrialWalk {
 public:
  explicit TrialWalk(ModelKernels<double>& model) : model_(&model), filter_(model) {}

  /// Given the first `rows` of `trial`. It is valid until the next call.
  const Gaussian& after(const TrialRows& trial, Index rows);

 private:
  ModelKernels<double>* model_;
  GaussianFilter filter_;
  Gaussian state_;
  RowRun known_{-1, {}};
};

}  // namespace hsde
