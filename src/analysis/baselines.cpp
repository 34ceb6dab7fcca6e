#include "analysis/baselines.hpp"

#include <algorithm>
#include <cmath>

#include "filter/gaussian.hpp"
#include "filter/trial_rows.hpp"
#include "linalg/dense.hpp"

namespace hsde {
namespace {

constexpr Index max_linear_channels = 512;
constexpr Index max_linear_steps = 10'000;  // longer leads are taken as this one

/// Each channel's count, mean and variance, and the variance that it gains in a typical gap.
Matrix channel_moments(const Communicator& comm, const std::vector<TrialRows>& trials,
                       Index channels) {
  Matrix sums = Matrix::Zero(5, channels);
  for (const TrialRows& trial : trials) {
    for (Index d = 0; d < channels; ++d) {
      for (Index row = 0, last = -1; row < trial.fitted; ++row) {
        const double y = trial.values(row, d);
        if (std::isnan(y)) continue;
        sums(0, d) += 1;
        sums(1, d) += y;
        sums(2, d) += y * y;
        if (last >= 0) {
          sums(3, d) += std::pow(y - trial.values(last, d), 2);
          sums(4, d) += std::max(std::round(trial.time[row] - trial.time[last]), 1.0);
        }
        last = row;
      }
    }
  }
  comm.reduce(entries_of(sums));
  sums.row(1).array() /= sums.row(0).array().max(1);
  sums.row(2) = sums.row(2).array() / sums.row(0).array().max(1) - sums.row(1).array().square();
  sums.row(3).array() /= sums.row(4).array().max(1);
  return sums.topRows(4);
}

/// [pairs, 2 D]: each centred row, beside the first that is about a typical gap later. A missing
/// cell takes its channel's last value.
Matrix pairs_of(const TrialRows& trial, const Vector& mean) {
  Matrix rows = trial.values.topRows(trial.fitted).rowwise() - mean.transpose();
  for_each_entry(view_of(rows), [&](Index row, Index d) {
    if (std::isnan(rows(row, d))) rows(row, d) = row > 0 ? rows(row - 1, d) : 0;
  });
  Matrix pairs(rows.rows(), 2 * rows.cols());
  Index count = 0;
  for (Index row = 0, later = 0; row < rows.rows(); ++row) {
    while (later < rows.rows() && trial.time[later] < trial.time[row] + 0.5) ++later;
    if (later == rows.rows() || trial.time[later] >= trial.time[row] + 1.5) continue;
    pairs.row(count++) << rows.row(row), rows.row(later);
  }
  return pairs.topRows(count);
}

}  // namespace

Baseline::Baseline(std::string name, Vector mean, double memory, Vector variance)
    : name_(std::move(name)),
      mean_(std::move(mean)),
      memory_(memory),
      variances_{std::move(variance)} {}

Baseline::Baseline(std::string name, Vector mean, Matrix matrix, Matrix noise)
    : name_(std::move(name)),
      mean_(std::move(mean)),
      matrix_(std::move(matrix)),
      noise_(std::move(noise)),
      covariance_(noise_),
      variances_{noise_.diagonal()} {}

void Baseline::start(const Vector& last) {
  offset_ = last.array().isNaN().select(0, last - mean_);
  steps_ = 0;
}

void Baseline::advance_to(double lead) {
  const Index steps = std::max<Index>(std::llround(lead / gap_), 1);
  if (matrix_.size() == 0) {
    offset_ *= memory_;
    steps_ = memory_ > 0 ? steps : 1;
    return;
  }
  for (; steps_ < std::min(steps, max_linear_steps); ++steps_) {
    offset_ = Vector(matrix_.lazyProduct(offset_));
    if (steps_ < std::ssize(variances_)) continue;
    covariance_ = product(product(matrix_, covariance_), matrix_.transpose()) + noise_;
    variances_.emplace_back(covariance_.diagonal());
  }
}

double Baseline::sd(Index channel) const {
  const double variance = matrix_.size() == 0 ? static_cast<double>(steps_) * variances_[0](channel)
                                              : variances_[steps_ - 1](channel);
  return std::sqrt(std::max(variance, 1e-24));
}

std::vector<Baseline> fit_baselines(const Dataset& data, const Units& units) {
  const Communicator& comm = data.comm();
  const Index channels = units.channels.size();
  const Units by_rows{typical_gap(data.timeline()), units.channels, units.states};
  const auto trials =
      fetch_trials(data, by_rows, comm.local_range(std::ssize(data.timeline().trials)));
  const Matrix moments = channel_moments(comm, trials, channels);
  const Vector mean = moments.row(1);
  std::vector<Baseline> baselines{{"mean", mean, 0.0, moments.row(2)},
                                  {"persistence", mean, 1.0, moments.row(3)}};
  const double gap = by_rows.time / units.time;
  for (Baseline& baseline : baselines) baseline.set_gap(gap);
  if (channels > max_linear_channels) return baselines;

  Matrix sums = Matrix::Zero(2 * channels, 2 * channels);
  Index count = 0;
  for (const TrialRows& trial : trials) {
    const Matrix pairs = pairs_of(trial, mean);
    sums += product(pairs.transpose(), pairs);
    count += pairs.rows();
  }
  comm.reduce(entries_of(sums));
  count = comm.sum(count);
  if (count <= channels) return baselines;

  // Least squares, with a ridge that matters only for dependent channels.
  sums /= static_cast<double>(count);
  sums.diagonal().array() += 1e-10;
  const Matrix whitener = lower_inverse(covariance_root(sums.topLeftCorner(channels, channels)));
  const Matrix cross = product(sums.bottomLeftCorner(channels, channels), whitener.transpose());
  const Matrix residual =
      sums.bottomRightCorner(channels, channels) - product(cross, cross.transpose());
  const double unbiased = static_cast<double>(count) / static_cast<double>(count - channels);
  baselines.emplace_back("linear", mean, product(cross, whitener), Matrix(unbiased * residual))
      .set_gap(gap);
  return baselines;
}

}  // namespace hsde
