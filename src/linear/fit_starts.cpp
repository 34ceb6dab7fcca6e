#include "linear/fit_starts.hpp"

#include <cmath>
#include <optional>

#include "linear/subspace.hpp"

namespace hsde {
namespace {

/// The states, split into directions that the read-out shows and those that it hides.
struct SeenStates {
  explicit SeenStates(const Matrix& readout) {
    const auto [variances, axes] = principal_axes(product(readout.transpose(), readout));
    const Index rank = (variances.array() > 1e-10 * variances(0)).count();
    shown = axes.leftCols(rank);
    hidden = axes.rightCols(axes.cols() - rank);
    of_channels = product(readout, shown) * variances.head(rank).cwiseInverse().asDiagonal();
  }

  Matrix shown, hidden;  // [K, rank] and [K, K - rank], orthonormal
  Matrix of_channels;    // [D, rank]: takes a row of channels to the shown coordinates
};

/// Each row of `run` that has `lags` rows before it, beside those.
Matrix with_past(const Matrix& run, Index lags) {
  const Index rows = run.rows() - lags, width = run.cols();
  Matrix wide(rows, (lags + 1) * width);
  for (Index lag = 0; lag <= lags; ++lag) {
    wide.middleCols(lag * width, width) = run.middleRows(lags - lag, rows);
  }
  return wide;
}

/// Appends to each centred run the `count` combinations of its past that add most to the present
/// in predicting its future: canonical variates, of unit variance. Drops runs that are too short.
EvenRuns with_memory(const EvenRuns& runs, Index count) {
  const Index width = runs.front().cols();
  Index longest = 0;
  for (const Matrix& run : runs) longest = std::max(longest, run.rows());
  const Index least = (count + width - 1) / width;
  const Index lags = std::max(least, std::min(least + 4, longest / 5)), size = (lags + 1) * width;
  Matrix gram = Matrix::Zero(size, size), cross = Matrix::Zero(size, lags * width);
  double windows = 0;
  for (const Matrix& run : runs) {
    if (run.rows() <= 2 * lags) continue;
    const Matrix all = with_past(run, 2 * lags), past = all.rightCols(size);
    gram += product(past.transpose(), past);
    cross += product(past.transpose(), all.leftCols(lags * width));
    windows += static_cast<double>(all.rows());
  }
  if (windows == 0) return {};
  // Whitening in turn leaves, after the present, what the past adds to it.
  gram.diagonal().array() += 1e-10 * windows;
  const Matrix whitener = lower_inverse(covariance_root(gram / windows)).bottomRows(size - width);
  const Matrix gain = product(whitener, cross);
  const Matrix memory = product(
      whitener.transpose(), principal_axes(product(gain, gain.transpose())).axes.leftCols(count));
  EvenRuns states;
  for (const Matrix& run : runs) {
    if (run.rows() <= lags) continue;
    Matrix& both = states.emplace_back(run.rows() - lags, width + count);
    both.leftCols(width) = run.bottomRows(both.rows());
    both.rightCols(count) = product(with_past(run, lags), memory);
  }
  return states;
}

/// Its diffusion is the whole error of a step, and its noise what the states cannot show.
std::optional<LinearSystem> regressed_system(const LinearSystem& own, const SeenStates& seen,
                                             std::span<const TrialRows> trials) {
  EvenRuns runs = even_runs(trials);
  if (runs.empty() || seen.shown.cols() == 0) return {};
  LinearSystem system = own;
  const Matrix shown_readout = product(own.readout, seen.shown);
  Vector mean = Vector::Zero(seen.shown.cols()), outside = Vector::Zero(own.readout.rows());
  double rows = 0;
  for (Matrix& run : runs) {
    const Matrix signal = run.rowwise() - own.readout_offset.transpose();
    run = product(signal, seen.of_channels);
    outside += (signal - product(run, shown_readout.transpose())).colwise().squaredNorm();
    mean += run.colwise().sum();
    rows += static_cast<double>(run.rows());
  }
  mean /= rows;
  for (Matrix& run : runs) run.rowwise() -= mean.transpose();
  if (seen.hidden.cols() > 0) runs = with_memory(runs, seen.hidden.cols());
  if (runs.empty()) return {};

  const Index states = own.drift.rows();
  const OneStepFit fit = fit_one_step(runs, {}, states);
  Matrix basis(states, states);
  basis.leftCols(seen.shown.cols()) = seen.shown;
  basis.rightCols(seen.hidden.cols()) = seen.hidden;
  const Matrix from_white = product(basis, fit.readout);
  const Matrix to_white = product(lower_inverse(fit.readout), basis.transpose());
  const Matrix root = product(from_white, fit.residual);
  system.drift = product(product(from_white, fit.drift), to_white);
  system.offset = -product(system.drift, product(seen.shown, mean));
  system.diffusion = product(root, root.transpose());
  system.noise = (outside / rows).asDiagonal();
  if (!is_finite(system)) return {};
  return system;
}

/// A skew matrix of unit size with no zeros. Without it a hidden state would have no gradient.
Matrix mixing_turn(Index states) {
  Matrix turn(states, states);
  for_each_entry(view_of(turn), [&](Index i, Index j) {
    turn(i, j) = std::sin(static_cast<double>((i - j) * (1 + i * j)));
  });
  return turn / std::sqrt(static_cast<double>(states));
}

}  // namespace

std::vector<LinearSystem> other_starts(const LinearSystem& own, const Vector& center,
                                       std::span<const TrialRows> trials) {
  const Index states = own.drift.rows(), channels = own.readout.rows();
  const SeenStates seen(own.readout);
  std::vector<LinearSystem> starts;
  if (const auto regressed = regressed_system(own, seen, trials)) {
    const Vector error =
        product(own.readout, regressed->diffusion).cwiseProduct(own.readout).rowwise().sum();
    for (const double share : {0.02, 0.3}) {
      LinearSystem& start = starts.emplace_back(*regressed);
      start.noise.diagonal() += share * error;
      start.diffusion *= 1 - 2 * share;
    }
  }
  struct Relaxation {
    double rate, noise_share;
  };
  for (const auto [rate, share] :
       {Relaxation{0.1, 0.3}, {1, 0.05}, {0.02, 0.8}, {0.01, 0.02}, {0.4, 0.6}, {3, 0.01}}) {
    LinearSystem& start = starts.emplace_back(own);
    start.drift = -rate * Matrix::Identity(states, states);
    if (seen.hidden.cols() > 0) start.drift += std::sqrt(rate) * mixing_turn(states);
    start.offset = -product(start.drift, center);
    start.diffusion = 2 * rate * (1 - share) * Matrix::Identity(states, states);
    start.noise = share * Matrix::Identity(channels, channels);
  }
  return starts;
}

}  // namespace hsde
