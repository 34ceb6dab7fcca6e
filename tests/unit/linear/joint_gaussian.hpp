#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include "filter/trial_rows.hpp"
#include "linear/system.hpp"

namespace hsde {

/// All states and values of a trial as one Gaussian vector, conditioned by brute force in extended
/// precision. It shares no code with the filter.
class JointGaussian {
 public:
  using Real = long double;
  using Dense = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic>;

  /// The track is in internal units, and may be null.
  JointGaussian(const LinearSystem& system, const TrialRows& trial, const InputTrack* track)
      : system_(system), states_(system.drift.rows()), track_(track) {
    const Index k = states_, d = system.readout.rows(), n = trial.size(), size = n * (k + d);
    mean_ = Dense::Zero(size, 1);
    covariance_ = Dense::Zero(size, size);
    mean_.topRows(k) = system.initial_mean.cast<Real>();
    covariance_.topLeftCorner(k, k) = system.initial_covariance.cast<Real>();
    for (Index row = 1; row < n; ++row) {
      const auto [matrix, noise] = transition(trial.time[row] - trial.time[row - 1]);
      append(row * k, (row - 1) * k, matrix, offset(trial.time[row - 1], trial.time[row]), noise);
    }
    for (Index row = 0; row < n; ++row) {
      append(n * k + row * d, row * k, system.readout.cast<Real>(),
             system.readout_offset.cast<Real>(), system.noise.cast<Real>());
    }
    innovations = Matrix::Constant(n, d, NAN);
    for (Index row = 0; row < trial.fitted; ++row) {
      for (Index c = 0, at = n * k + row * d; c < d; ++c, ++at) {
        innovations(row, c) = static_cast<double>((trial.values(row, c) - mean_(at)) /
                                                  std::sqrt(covariance_(at, at)));
      }
      for (Index c = 0; c < d; ++c) observe(n * k + row * d + c, trial.values(row, c));
    }
  }

  [[nodiscard]] Vector mean(Index row) const {
    return mean_.middleRows(row * states_, states_).cast<double>();
  }
  [[nodiscard]] Matrix covariance(Index row, Index other) const {
    return covariance_.block(row * states_, other * states_, states_, states_).cast<double>();
  }

  double loss = 0;
  Matrix innovations;

 private:
  static Dense times(const Dense& a, const Dense& b) { return a.lazyProduct(b); }

  static Dense exponential(const Dense& a) {
    if (a.cwiseAbs().sum() > 1) {
      const Dense half = exponential(a / 2);
      return times(half, half);
    }
    Dense sum = Dense::Identity(a.rows(), a.rows()), term = sum;
    for (int order = 1; order < 24; ++order) sum += term = times(term, a) / order;
    return sum;
  }

  /// F and Q, by Van Loan's exponential over a length at which it cannot overflow.
  [[nodiscard]] std::pair<Dense, Dense> transition(Real length) const {
    const Index k = states_;
    if (system_.drift.cwiseAbs().sum() * length > 2) {
      const auto [f, q] = transition(length / 2);
      return {times(f, f), q + times(times(f, q), f.transpose())};
    }
    Dense block = Dense::Zero(2 * k, 2 * k);
    block.topLeftCorner(k, k) = system_.drift.cast<Real>();
    block.topRightCorner(k, k) = system_.diffusion.cast<Real>();
    block.bottomRightCorner(k, k) = -system_.drift.transpose().cast<Real>();
    const Dense whole = exponential(block * length), f = whole.topLeftCorner(k, k);
    return {f, times(whole.topRightCorner(k, k), f.transpose())};
  }

  /// Where zero is carried, with 1 and the time since the last knot as two more states.
  [[nodiscard]] Dense offset(double time, double end) const {
    const Index k = states_, inputs = system_.input_matrix.cols();
    Dense x = Dense::Zero(k + 2, 1);
    for (Index knot = 0; time < end;) {
      Dense a = Dense::Zero(k + 2, k + 2);
      a.topLeftCorner(k, k) = system_.drift.cast<Real>();
      a.col(k).head(k) = system_.offset.cast<Real>();
      a(k + 1, k) = x(k) = 1;
      double next = end;
      if (track_ != nullptr) {
        while (track_->time[knot + 1] <= time) ++knot;
        next = std::min(end, track_->time[knot + 1]);
        x(k + 1) = time - track_->time[knot];
        for (Index i = 0; i < inputs; ++i) {
          const double* const u = &track_->values[knot * inputs + i];
          const double slope = (u[inputs] - *u) / (track_->time[knot + 1] - track_->time[knot]);
          const Dense column = system_.input_matrix.col(i).cast<Real>();
          a.col(k).head(k) += column * *u;
          if (!track_->held) a.col(k + 1).head(k) += column * slope;
        }
      }
      x = times(exponential(a * (next - time)), x);
      time = next;
    }
    return x.topRows(k);
  }

  /// The entries from `at` on are a times the state at `from`, plus b, plus noise.
  void append(Index at, Index from, const Dense& a, const Dense& b, const Dense& noise) {
    const Index size = a.rows();
    mean_.middleRows(at, size) = times(a, mean_.middleRows(from, states_)) + b;
    const Dense cross = times(a, covariance_.block(from, 0, states_, at));
    covariance_.block(at, 0, size, at) = cross;
    covariance_.block(0, at, at, size) = cross.transpose();
    covariance_.block(at, at, size, size) =
        times(cross.middleCols(from, states_), a.transpose()) + noise;
  }

  void observe(Index at, double value) {
    if (std::isnan(value)) return;
    const Real variance = covariance_(at, at), error = value - mean_(at);
    const Dense column = covariance_.col(at);
    loss += static_cast<double>(std::log(2 * std::numbers::pi * variance) / 2 +
                                error * error / variance / 2);
    mean_ += column * (error / variance);
    covariance_ -= times(column / variance, column.transpose());
  }

  LinearSystem system_;
  Index states_;
  const InputTrack* track_;
  Dense mean_, covariance_;
};

}  // namespace hsde
