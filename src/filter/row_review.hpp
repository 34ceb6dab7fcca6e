#pragma once

#include "filter/gaussian_filter.hpp"

// What the Gaussian filter makes of the rows: their loss, and which values it cannot believe.

namespace hsde {

struct RowReview {
  double fitted_loss = 0, held_out_loss = 0;  // -log p
  /// Under heavy tails, the values that the filter put down to noise; under Gaussian noise, those
  /// that it followed though they lay absurdly far from their prediction. Their `value` is NaN.
  std::vector<Cell> outliers{};
  std::vector<Cell> stand_ins{};  // for censored cells: their likeliest values

  /// Sums the ranks' reviews, on every rank. Collective.
  void share(const Communicator& comm);
};

class RowReviewer {
 public:
  explicit RowReviewer(const Model& model);

  /// Takes `state` through `rows` of the `trial` of `data`, and adds to `review`.
  void run(Gaussian& state, const Dataset& data, const TrialRows& trial, Range rows,
           RowReview& review);
  [[nodiscard]] Gaussian initial() const { return filter_.initial(); }

 private:
  /// [2, D]: the mean and the variance of the signal.
  [[nodiscard]] Matrix signal_of(const Gaussian& state);

  ModelKernels<double> kernels_;
  GaussianFilter filter_;
  Vector noise_;  // standardised; empty for counts
  Marginal<double> q_;
  Batch<double> mean_, variance_;
};

/// Of all rows. Ranks share the trials. Collective.
[[nodiscard]] RowReview review_rows(const Model& model, const Dataset& data);

/// Whether the Kalman filter cannot take the `data` of an exact model as they are. Collective.
[[nodiscard]] bool needs_stand_ins(const Model& model, const Dataset& data);
/// The rows for its smoother: without the outliers, and with values for the limits. Collective.
[[nodiscard]] Dataset rows_to_smooth(const Model& model, const Dataset& data);

/// Names the outliers, if there are any.
void mention_outliers(const RowReview& review, const Model& model, const Dataset& data,
                      const Notify& notify);

}  // namespace hsde
