#include "linear/components.hpp"

#include <algorithm>
#include <cmath>

#include "linear/subspace.hpp"

namespace hsde {

void Components::add_trial(const TrialRows& trial, Matrix values) {
  trials_.push_back({trial.number,
                     trial.id,
                     trial.fitted,
                     Numbers(trial.time.begin(), trial.time.begin() + trial.fitted),
                     std::move(values),
                     {},
                     trial.forcing});
}

Components Components::leading(std::span<const TrialRows> trials, const SampleSize& size,
                               Index count) {
  Components made;
  made.channel_size_ = size;
  const auto [variances, axes] = leading_axes(even_runs(trials), count);
  const Vector spreads = variances.cwiseMax(1e-12 * (1 + variances(0))).cwiseSqrt();
  made.loadings_ = axes * spreads.asDiagonal();
  const Matrix weights = axes * spreads.cwiseInverse().asDiagonal();

  Vector squares = Vector::Zero(size.channels), cells = squares;
  for (const TrialRows& trial : trials) {
    const Matrix values = trial.values.topRows(trial.fitted);
    const Matrix seen = values.array().isFinite().cast<double>();
    // A missing cell starts at the mean, and is then filled in from the components.
    Matrix components, rebuilt = Matrix::Zero(values.rows(), values.cols());
    for (int pass = values.allFinite() ? 1 : 8; pass > 0; --pass) {
      components = product((seen.array() > 0).select(values, rebuilt), weights);
      rebuilt = product(components, made.loadings_.transpose());
    }
    const Matrix residuals = (seen.array() > 0).select(values - rebuilt, 0);
    squares += residuals.colwise().squaredNorm().transpose();
    cells += seen.colwise().sum().transpose();
    for (Index n = 0; n < values.rows(); ++n) {
      if (seen.row(n).sum() == 0) components.row(n).setConstant(NAN);
    }
    made.add_trial(trial, std::move(components));
  }
  made.left_over_ = (cells.array() > 0).select(squares.cwiseQuotient(cells), 1);
  return made;
}

std::optional<Components> Components::independent(std::span<const TrialRows> trials,
                                                  const SampleSize& size) {
  const Index dim = size.channels;
  Matrix rows(size.rows, dim);
  Index count = 0;
  for (const TrialRows& trial : trials) {
    for (Index n = 0; n < trial.fitted; ++n) {
      if (trial.values.row(n).allFinite()) rows.row(count++) = trial.values.row(n);
    }
  }
  // Dropping a channel must lose no value that the others lack.
  if (count * dim != size.values || count < 2 * dim + 10) return {};
  rows.conservativeResize(count, dim);
  rows /= std::sqrt(count);

  Components made;
  made.channel_size_ = size;
  made.loadings_ = Matrix::Identity(dim, dim);
  made.left_over_ = Vector::Zero(dim);
  // Gram and Schmidt: column d of `rows` becomes what the earlier channels leave of channel d, and
  // row d of the loadings how it is made from the channels.
  for (Index d = 0; d < dim; ++d) {
    for (const Index earlier : made.kept_) {
      const double weight = rows.col(d).dot(rows.col(earlier)) / rows.col(earlier).squaredNorm();
      rows.col(d) -= weight * rows.col(earlier);
      made.loadings_.row(d) -= weight * made.loadings_.row(earlier);
    }
    if (rows.col(d).norm() > 1e-9) made.kept_.push_back(d);
  }
  if (made.kept_.empty() || std::ssize(made.kept_) == dim) return {};
  Matrix tied = Matrix::Identity(dim, dim) - made.loadings_;
  for (const Index d : made.kept_) tied.row(d) = Vector::Unit(dim, d).transpose();
  made.loadings_ = tied(Eigen::indexing::all, made.kept_);
  for (const TrialRows& trial : trials) {
    made.add_trial(trial, trial.values.topRows(trial.fitted)(Eigen::indexing::all, made.kept_));
  }
  return made;
}

// A channel is made only of earlier ones, so the result is lower triangular too.
Matrix Components::lifted_factor(const Matrix& lower) const {
  Matrix factor = Matrix::Zero(loadings_.rows(), loadings_.rows());
  factor(Eigen::indexing::all, kept_) = product(loadings_, lower);
  return factor;
}

LinearCandidate Components::lift(LinearCandidate candidate) const {
  const Index count = loadings_.cols();
  Structure& structure = candidate.structure;
  ModelParts parts = ModelFamily(structure, sample_size(trials_, channel_size_.inputs))
                         .unpack(candidate.parameters);
  if (structure.trend == Trend::none) parts.offset = product(loadings_, parts.offset);
  const bool copies = are_channels() && (loadings_.array() != 0).count() > count;
  if (structure.correlated_noise || copies) {
    parts.noise = lifted_factor(
        structure.correlated_noise ? parts.noise : Matrix(parts.noise.col(0).asDiagonal()));
    structure.correlated_noise = true;
  } else {
    parts.noise =
        (product(loadings_.cwiseAbs2(), parts.noise.cwiseAbs2()) + Matrix(left_over_)).cwiseSqrt();
  }
  if (structure.trend != Trend::none) parts.walk = lifted_factor(parts.walk);
  if (structure.trend == Trend::slope) parts.slope = product(loadings_.cwiseAbs(), parts.slope);
  if (structure.trend == Trend::smooth) parts.slope = lifted_factor(parts.slope);
  if (candidate.structure.memory > 0) parts.chain.readout = product(loadings_, parts.chain.readout);
  for (CycleParts& cycle : parts.cycles) {
    Matrix readout(2 * loadings_.rows(), cycle.readout.cols());
    readout.topRows(loadings_.rows()) = product(loadings_, cycle.readout.topRows(count));
    readout.bottomRows(loadings_.rows()) = product(loadings_, cycle.readout.bottomRows(count));
    cycle.readout = std::move(readout);
  }
  candidate.parameters = ModelFamily(candidate.structure, channel_size_).pack(std::move(parts));
  return candidate;
}

}  // namespace hsde
