#include "linear/subspace.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <numbers>

namespace hsde {
namespace {

/// Added to a covariance, so that constant and duplicated channels can be whitened.
constexpr double covariance_ridge = 1e-14;

Matrix mean_product(const Matrix& a, const Matrix& b) {
  return product(a.transpose(), b) / static_cast<double>(std::max(a.rows(), Index{1}));
}

Matrix ridged_root(Matrix covariance) {
  covariance.diagonal().array() += covariance_ridge;
  return covariance_root(covariance);
}

/// The X that minimises |regressors X - targets|^2 / rows + ridge |X|^2.
Matrix least_squares(const Matrix& regressors, const Matrix& targets, double ridge = 0) {
  Matrix gram = mean_product(regressors, regressors);
  gram.diagonal().array() += ridge;
  const Matrix inverse = lower_inverse(ridged_root(gram));
  return product(inverse.transpose(), product(inverse, mean_product(regressors, targets)));
}

Matrix centred(Matrix rows) {
  if (rows.rows() > 0) rows.rowwise() -= Vector(rows.colwise().mean()).transpose();
  return rows;
}

Vector root_mean_squares(const Matrix& rows) {
  return rows.colwise().norm().transpose() / std::sqrt(std::max(rows.rows(), Index{1}));
}

/// Row `first` of each window of `length` rows that lies within a run.
Matrix rows_of_windows(const EvenRuns& runs, Index length, Index first) {
  Index count = 0;
  for (const Matrix& run : runs) count += std::max(run.rows() - length + 1, Index{0});
  Matrix rows(count, runs.front().cols());
  Index at = 0;
  for (const Matrix& run : runs) {
    const Index windows = run.rows() - length + 1;
    if (windows <= 0) continue;
    rows.middleRows(at, windows) = run.middleRows(first, windows);
    at += windows;
  }
  return rows;
}

/// Real modes: matrix = vectors blocks vectors^-1, where the block of a pair a +- i b is
/// [a, b; -b, a].
struct RealModes {
  Matrix vectors, inverse;
  std::vector<std::complex<double>> values;  // none if the iteration failed
};

RealModes real_modes(const Matrix& matrix) {
  const Eigen::EigenSolver<Eigen::MatrixXd> solver(matrix);
  if (solver.info() != Eigen::Success) return {};
  const Matrix vectors = solver.pseudoEigenvectors();
  return {
      vectors, pseudo_inverse(vectors), {solver.eigenvalues().begin(), solver.eigenvalues().end()}};
}

/// The principal logarithm. Modes that die within a gap, or flip sign, become fast decays.
Matrix drift_of_transition(const Matrix& transition) {
  constexpr double least_modulus = 0.2;
  const Index dim = transition.rows();
  const RealModes modes = real_modes(transition);
  if (modes.values.empty()) return -Matrix::Identity(dim, dim);
  Matrix blocks = Matrix::Zero(dim, dim);
  for (Index i = 0; i < dim; ++i) {
    const std::complex<double> value = modes.values[i];
    const double modulus = value.imag() == 0 ? value.real() : std::abs(value);
    blocks(i, i) = std::log(std::max(modulus, least_modulus));
    if (value.imag() == 0 || modulus < least_modulus) continue;
    blocks(i, value.imag() > 0 ? i + 1 : i - 1) = std::arg(value);
  }
  return product(product(modes.vectors, blocks), modes.inverse);
}

/// One channel of rows [first, end) of a trial, at unit steps from the first.
void interpolate_channel(const TrialRows& trial, Range rows, Index channel, Matrix& run) {
  std::vector<Index> seen;
  for (Index n = rows.begin; n < rows.end; ++n) {
    if (std::isfinite(trial.values(n, channel))) seen.push_back(n);
  }
  if (seen.empty()) return;
  std::size_t next = 0;
  for (Index step = 0; step < run.rows(); ++step) {
    const double time = trial.time[rows.begin] + static_cast<double>(step);
    while (next + 1 < seen.size() && trial.time[seen[next]] < time) ++next;
    const Index after = seen[next];
    const Index before = seen[next > 0 ? next - 1 : 0];
    const double gap = trial.time[after] - trial.time[before];
    const double fraction = gap > 0 ? std::min((time - trial.time[before]) / gap, 1.0) : 1;
    run(step, channel) =
        std::lerp(trial.values(before, channel), trial.values(after, channel), fraction);
  }
}

/// `states` and `next` are centred, and `channels` and `next_channels` are seen at their times.
/// Within `span`, a tone turns twice, or keeps its size and turns half a time.
ToneSet tones_of_states(const Matrix& states, const Matrix& next, const Vector& mean_step,
                        const Matrix& channels, const Matrix& next_channels, double span) {
  const Index dim = channels.cols();
  const Matrix transition = least_squares(states, next).transpose();
  const Matrix readout = least_squares(states, channels).transpose();
  const Matrix targets = centred(next_channels);
  ToneSet set{
      .tones = {},
      .offset = channels.colwise().mean().transpose(),
      .errors = root_mean_squares(targets - product(states, least_squares(states, targets)))};
  const RealModes modes = real_modes(transition);
  if (modes.values.empty()) return set;
  const Matrix shapes = product(readout, modes.vectors);
  const Vector sizes = root_mean_squares(product(states, modes.inverse.transpose()));
  const Vector pushes = modes.inverse.lazyProduct(mean_step);
  for (Index i = 0; i < states.cols(); ++i) {
    const std::complex<double> value = modes.values[i];
    const bool lasts = std::abs(std::log(std::abs(value))) * span < 1;
    const bool turns =
        value.imag() != 0 && std::abs(std::arg(value)) * span > (lasts ? 1 : 4) * std::numbers::pi;
    if (!turns) ++set.slow_modes;
    if (!turns || value.imag() < 0) continue;
    // The pair turns about its fixed point, which a part of a period keeps from being its mean.
    const auto centre = std::complex(pushes(i), pushes(i + 1)) / (1.0 - std::conj(value));
    set.offset += centre.real() * shapes.col(i) + centre.imag() * shapes.col(i + 1);
    Tone tone{std::log(value), Vector(2 * dim)};
    tone.readout.head(dim) = shapes.col(i);
    tone.readout.tail(dim) = shapes.col(i + 1);
    tone.readout *= std::hypot(sizes(i), sizes(i + 1), std::abs(centre)) / std::sqrt(2);
    set.tones.push_back(std::move(tone));
  }
  std::ranges::stable_sort(set.tones, std::greater(),
                           [](const Tone& tone) { return tone.readout.norm(); });
  return set;
}

}  // namespace

EvenRuns even_runs(std::span<const TrialRows> trials) {
  constexpr double long_gap = 10;
  EvenRuns runs;
  for (const TrialRows& trial : trials) {
    for (Index first = 0, end = 1; first < trial.fitted; first = end++) {
      while (end < trial.fitted && trial.time[end] - trial.time[end - 1] < long_gap) ++end;
      const auto steps = static_cast<Index>(trial.time[end - 1] - trial.time[first] + 1.001);
      Matrix& run = runs.emplace_back(Matrix::Zero(steps, trial.values.cols()));
      for (Index d = 0; d < run.cols(); ++d) interpolate_channel(trial, {first, end}, d, run);
    }
  }
  return runs;
}

PrincipalAxes leading_axes(const EvenRuns& runs, Index count) {
  const Matrix rows = rows_of_windows(runs, 1, 0);
  if (rows.cols() <= 2 * count) {
    const PrincipalAxes all = principal_axes(mean_product(rows, rows));
    return {all.variances.head(count), all.axes.leftCols(count)};
  }
  // Block power iteration from rows spread over the sample, since D^3 is out of reach.
  Matrix basis(rows.cols(), count);
  for (Index j = 0; j < count; ++j) {
    basis.col(j) = rows.row(j * rows.rows() / count).transpose();
    basis(j, j) += 1;
  }
  for (int sweep = 0; sweep < 6; ++sweep) {
    if (sweep > 0) basis = mean_product(rows, product(rows, basis)) + 1e-3 * basis;
    const Matrix root = covariance_root(product(basis.transpose(), basis));
    basis = product(basis, lower_inverse(root).transpose());
  }
  const Matrix components = product(rows, basis);
  const PrincipalAxes within = principal_axes(mean_product(components, components));
  return {within.variances, product(basis, within.axes)};
}

OneStepFit fit_one_step(const EvenRuns& runs, const PrincipalAxes& principal, Index width) {
  const Matrix rows = rows_of_windows(runs, 1, 0);
  OneStepFit fit;
  Matrix whitening;  // [D, M]
  if (width == rows.cols()) {
    fit.readout = ridged_root(mean_product(rows, rows));
    whitening = lower_inverse(fit.readout).transpose();
  } else {
    // States beyond the channels start unseen.
    fit.readout = whitening = Matrix::Zero(rows.cols(), width);
    for (Index j = 0; j < std::min(width, principal.axes.cols()); ++j) {
      const double size = std::sqrt(std::max(principal.variances(j), covariance_ridge));
      fit.readout.col(j) = principal.axes.col(j) * size;
      whitening.col(j) = principal.axes.col(j) / size;
    }
  }
  const Matrix now = centred(product(rows_of_windows(runs, 2, 0), whitening));
  const Matrix next = centred(product(rows_of_windows(runs, 2, 1), whitening));
  // Too few pairs of rows would be fitted exactly.
  const bool determined = now.rows() > 2 * width;
  const Matrix weights = least_squares(now, next, determined ? 1e-10 : 1);
  const Matrix errors = next - product(now, weights);
  fit.drift = drift_of_transition(weights.transpose());
  fit.residual = determined ? ridged_root(mean_product(errors, errors))
                            : Matrix(Matrix::Identity(width, width));
  fit.unexplained =
      root_mean_squares(rows - product(product(rows, whitening), fit.readout.transpose()));
  fit.errors =
      (product(fit.readout, fit.residual).rowwise().squaredNorm() + fit.unexplained.cwiseAbs2())
          .cwiseSqrt();
  return fit;
}

std::vector<ToneSet> find_tones(const EvenRuns& runs, const PrincipalAxes& principal,
                                Index most_states, Index count) {
  constexpr Index most_columns = 96;
  const Index components = std::min(principal.axes.cols(), most_states);
  Index longest = 0;
  for (const Matrix& run : runs) longest = std::max(longest, run.rows());
  const Index delays = std::min(longest / 3, most_columns / components);
  if (delays < 1) return {};

  EvenRuns reduced;
  for (const Matrix& run : runs)
    reduced.push_back(product(run, principal.axes.leftCols(components)));
  const Index windows = rows_of_windows(reduced, delays + 1, 0).rows();
  Matrix delayed(windows, (delays + 1) * components);
  for (Index k = 0; k <= delays; ++k) {
    delayed.middleCols(k * components, components) = rows_of_windows(reduced, delays + 1, k);
  }
  const Index columns = delays * components;
  const Vector means = delayed.colwise().mean().transpose();
  delayed.rowwise() -= means.transpose();
  const Matrix now = delayed.leftCols(columns);
  const Matrix next = delayed.rightCols(columns);
  const Vector mean_step = means.tail(columns) - means.head(columns);
  const auto [variances, axes] = principal_axes(mean_product(now, now));

  const double negligible = 1e-13 * variances(0) + covariance_ridge;
  const Vector levels = variances.cwiseMax(negligible);
  std::vector<Index> ranks;
  for (Index rank = 2; rank <= std::min({most_states, columns - 1, windows / 2}); ++rank) {
    if (variances(rank - 1) > negligible) ranks.push_back(rank);
  }
  std::ranges::stable_sort(ranks, std::greater(),
                           [&](Index rank) { return levels(rank - 1) / levels(rank); });
  ranks.resize(std::min(std::ssize(ranks), count));

  const Matrix channels = rows_of_windows(runs, delays + 1, delays - 1);
  const Matrix next_channels = rows_of_windows(runs, delays + 1, delays);
  std::vector<ToneSet> sets;
  for (const Index rank : ranks) {
    const Matrix whitening =
        axes.leftCols(rank) * variances.head(rank).cwiseSqrt().cwiseInverse().asDiagonal();
    ToneSet set = tones_of_states(product(now, whitening), product(next, whitening),
                                  whitening.transpose().lazyProduct(mean_step), channels,
                                  next_channels, static_cast<double>(longest));
    if (!set.tones.empty()) sets.push_back(std::move(set));
  }
  return sets;
}

std::optional<ToneSet> regress_on_tones(std::span<const TrialRows> trials,
                                        const Numbers& frequencies) {
  const TrialRows& trial = *std::ranges::max_element(trials, {}, &TrialRows::fitted);
  const Index dim = trial.values.cols();
  const Index columns = 2 * std::ssize(frequencies) + 1;
  Matrix waves = Matrix::Ones(trial.fitted, columns), values(trial.fitted, dim);
  Index rows = 0;
  for (Index n = 0; n < trial.fitted; ++n) {
    if (!trial.values.row(n).allFinite()) continue;
    for (Index i = 0; i < std::ssize(frequencies); ++i) {
      waves(rows, 2 * i + 1) = std::sqrt(2) * std::cos(frequencies[i] * trial.time[n]);
      waves(rows, 2 * i + 2) = -std::sqrt(2) * std::sin(frequencies[i] * trial.time[n]);
    }
    values.row(rows++) = trial.values.row(n);
  }
  if (rows < 2 * columns) return {};
  waves.conservativeResize(rows, columns);
  values.conservativeResize(rows, dim);
  const Matrix weights = least_squares(waves, values, 1e-10);
  ToneSet set{{}, weights.row(0).transpose(), root_mean_squares(values - product(waves, weights))};
  for (Index i = 0; i < std::ssize(frequencies); ++i) {
    Tone& tone = set.tones.emplace_back(Tone{{0, frequencies[i]}, Vector(2 * dim)});
    tone.readout.head(dim) = weights.row(2 * i + 1).transpose();
    tone.readout.tail(dim) = weights.row(2 * i + 2).transpose();
  }
  return set;
}

}  // namespace hsde
