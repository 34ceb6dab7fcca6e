#pragma once

#include "filter/trial_rows.hpp"
#include "model/model.hpp"

namespace hsde {

/// -log of likelihood times prior, as a function of a model's free parameters: a point. Every rank
/// holds all rows, and every result is the same on any number of ranks. All calls are collective.
class FilterLoss {
 public:
  /// In internal units, about the model's first values. It only decides what the data cannot.
  static constexpr double prior_precision = 1e-3;

  /// It changes the values of `model`. The drift's own prior counts if `keeps_weight_prior`.
  FilterLoss(Model& model, const Dataset& data, bool keeps_weight_prior);

  [[nodiscard]] Index rows() const { return first_rows_.back(); }
  [[nodiscard]] Index size() const { return std::ssize(entries); }
  [[nodiscard]] Vector point_of(std::span<const double> values) const;

  /// By the Gaussian filter, for each of `points` [n, size]: the loss of each row, and last of the
  /// priors. Infinite where the filter fails. Ranks share the points and the trials.
  [[nodiscard]] Matrix row_losses(const Matrix& points);
  [[nodiscard]] Vector losses(const Matrix& points) { return row_losses(points).rowwise().sum(); }

  /// The loss, its gradient, and the sum of the squares of the rows' gradients.
  struct Slope {
    double loss = 0;
    Vector gradient;
    Matrix information;
  };
  /// By forward differences over `steps`.
  [[nodiscard]] Slope slope(const Vector& point, const Vector& steps);

  /// From two independent particle filters, with the variances of their mean. The initial law is
  /// not differentiated.
  struct NoisySlope : Slope {
    double loss_variance = 0;
    Matrix gradient_variance;
  };
  /// Ranks share runs of rows.
  [[nodiscard]] NoisySlope particle_slope(const Vector& point, Index particles, std::int64_t seed);

  const std::vector<Index> entries;  // of the Parameters
  const Vector center, floors;

 private:
  void move_to(const Vector& point);
  /// At the present values. Adds its gradient, as laid out in the Parameters, but for the initial
  /// law's.
  double prior(const Vector& point, Numbers& gradient);

  Model* model_;
  const Dataset* data_;
  bool keeps_weight_prior_;
  ModelKernels<double> kernels_;
  std::vector<TrialRows> trials_;
  std::vector<Index> first_rows_;  // of each trial among the fitted rows, and then their count
};

}  // namespace hsde
