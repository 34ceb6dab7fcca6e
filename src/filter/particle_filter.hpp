#pragma once

#include <cstdint>
#include <vector>

#include "base/random.hpp"
#include "filter/path_score.hpp"

namespace hsde {

/// One filter's estimate, and how even its weights were.
struct FilterResult {
  double log_evidence = 0;
  double ess_sum = 0;  // over the rows
  double least_ess = HUGE_VAL;
};

/// Estimates p(y) without bias, by particles that a Guide steers toward the rows to come. For a
/// linear Gaussian model their weights are equal (docs/predict.md, "The particle filter").
class ParticleFilter {
 public:
  /// One particle in this many ignores the guide on each leg. Counts are multiples of it.
  static constexpr Index group = 16;

  /// They take over from the Gaussian filter this many rows before those that count.
  static constexpr Index lead_in = 16;

  ParticleFilter(ModelKernels<double>& model, Index particles, std::int64_t seed,
                 GaussianFilter::Pieces pieces = GaussianFilter::Pieces::equal);

  /// Independent estimates of p(rows), given the `state` before them: one for each of `streams`,
  /// which key the draws.
  [[nodiscard]] std::vector<FilterResult> run(Gaussian state, const TrialRows& trial, Range rows,
                                              Range streams);

  /// For each of `streams` [rows, 1 + entries]: -log p(row | earlier rows), and its gradient. A
  /// row's part in that of later ones shrinks by `fading` a row.
  [[nodiscard]] std::vector<Matrix> score(Gaussian state, const TrialRows& trial, Range rows,
                                          Range streams, PathScore& paths, double fading = 0.9);

 private:
  /// What one filter carries from leg to leg.
  struct Cloud {
    Batch<double> states;      // [K, columns]
    Batch<double> log_weight;  // [1, columns]
    Draws<double> draws;
    FilterResult result;
    Batch<double> scores;  // [entries, columns] of each particle's ancestry, less their mean
    double turns = 0, duration = 0;  // of the last leg's kicks: their ratio is a typical rate
  };

  [[nodiscard]] std::vector<Cloud> make_clouds(Range streams, Index entries) const;
  /// Keeps the cloud's states as place `n` of the trail, if it has scores.
  void mark(const Cloud& cloud, std::size_t n);
  void start(Cloud& cloud, const Gaussian& state, const Potential& ahead);
  void pass(Cloud& cloud, const Leg& leg, const TrialRows& trial);
  void resample(Cloud& cloud, const Potential& ahead);
  void choose_unguided(const Cloud& cloud);
  /// Where G varies, each particle's noise is scaled from the `diffusion` of the piece to its own.
  void move(Cloud& cloud, const AffineMap& mean, const Tilt& tilt, const Vector& diffusion = {});
  void kick(Cloud& cloud, const Piece& piece);
  void weigh_proposal(Cloud& cloud) const;

  ModelKernels<double>* model_;
  bool exact_;  // the guide is the model
  Index particles_;
  std::int64_t seed_;
  GaussianFilter gaussian_;
  Batch<double> means_, pushes_, noise_, work_;  // [K, columns]
  Batch<double> guided_, log_ratio_;  // [1, columns]: 1 or 0; log of guided over prior density
  DriftField field_;
  Marginal<double> point_;  // with no covariance
  Observed<double> y_;
  std::vector<Batch<double>> trail_;  // of the last leg
};

}  // namespace hsde
