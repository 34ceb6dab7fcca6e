#include "linear/periodogram.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/median.hpp"

namespace hsde {
namespace {

/// Frequencies for each independent one: enough that a fundamental's multiples hit its harmonics.
constexpr Index oversampling = 8;
constexpr double full_turn = 2 * std::numbers::pi;

/// Adds the squared Fourier sums of `series` [rows, channels] at multiples of `step` to `power`.
void add_power(const Numbers& time, const Matrix& series, double step, Matrix& power) {
  const Index rows = series.rows();
  const Matrix channels = series.array().isFinite().select(series, 0).matrix().transpose();
  Vector turn_cos(rows), turn_sin(rows);
  for (Index n = 0; n < rows; ++n) {
    turn_cos(n) = std::cos(step * time[n]);
    turn_sin(n) = std::sin(step * time[n]);
  }
  Vector cosines = Vector::Ones(rows), sines = Vector::Zero(rows), turned(rows);
  for (Index j = 0; j < power.rows(); ++j) {
    for (Index d = 0; d < power.cols(); ++d) {
      power(j, d) +=
          std::pow(channels.row(d).dot(cosines), 2) + std::pow(channels.row(d).dot(sines), 2);
    }
    turned = cosines.cwiseProduct(turn_cos) - sines.cwiseProduct(turn_sin);
    sines = sines.cwiseProduct(turn_cos) + cosines.cwiseProduct(turn_sin);
    cosines.swap(turned);
  }
}

/// The mean power around frequency j, from the median, which peaks do not move. The window is
/// symmetric, so that a falling spectrum has no peak at its start; it is mirrored at the far end.
double background_power(const Matrix& power, Index j, Index channel, double trials) {
  const Index last = power.rows() - 1;
  const Index reach =
      std::min({j, last, std::clamp(last / 8, 6 * oversampling, 24 * oversampling)});
  Numbers near;
  for (Index i = j - reach; i <= j + reach; i += oversampling / 2) {
    near.push_back(power(i <= last ? i : 2 * last - i, channel));
  }
  return median(std::move(near)) / (1 - 0.31 / trials);
}

}  // namespace

Periodogram::Periodogram(std::span<const TrialRows> trials, const std::vector<Matrix>& series,
                         bool white) {
  const Index channels = series.front().cols();
  double rows = 0, squared_rows = 0;
  for (const TrialRows& trial : trials) {
    if (trial.fitted == 0) continue;
    const auto count = static_cast<double>(trial.fitted);
    // A few long gaps must not multiply the work.
    span_ = std::max(span_, std::min(trial.time[trial.fitted - 1] - trial.time[0] + 1, 4 * count));
    rows += count;
    squared_rows += count * count;
  }
  span_ = std::ceil(span_);
  const double repeats = rows * rows / squared_rows;
  Matrix power = Matrix::Zero(static_cast<Index>(span_) * oversampling / 2 + 1, channels);
  Vector counts = Vector::Zero(channels);
  for (std::size_t i = 0; i < trials.size(); ++i) {
    add_power(trials[i].time, series[i], full_turn / (span_ * oversampling), power);
    counts += series[i].array().isFinite().cast<double>().colwise().sum().matrix().transpose();
  }
  // Noise alone gains 0.15 a channel.
  harmonic_cost_ = 1 + 0.5 * static_cast<double>(channels);
  gains_.assign(power.rows(), 0);
  for (Index j = 0; j < power.rows(); ++j) {
    for (Index d = 0; d < channels; ++d) {
      const double ratio =
          power(j, d) / (white ? counts(d) : background_power(power, j, d, repeats));
      if (!(ratio > 1) || !std::isfinite(ratio)) continue;
      // A peak that holds most of the variance gains only by the logarithm of what it removes.
      const double gain = repeats * (ratio - 1 - std::log(ratio));
      gains_[j] += rows / 2 * std::log1p(2 * gain / rows);
    }
  }
}

double Periodogram::frequency_index(double period) const {
  return span_ * oversampling / period;
}

std::vector<Cycle> Periodogram::peaks(const std::vector<Cycle>& taken, Index count) const {
  const Index last = std::ssize(gains_) - 1;
  Numbers gains = gains_;
  const auto clear = [&](const Cycle& cycle) {
    for (Index h = 1; h <= cycle.harmonics; ++h) {
      const auto centre =
          static_cast<Index>(std::min(h * frequency_index(cycle.period), 2.0 * last));
      for (Index j = centre - oversampling; j <= std::min(centre + oversampling, last); ++j) {
        if (j >= 0) gains[j] = 0;
      }
    }
  };
  for (const Cycle& cycle : taken) clear(cycle);

  std::vector<Cycle> found;
  while (std::ssize(found) < count) {
    Cycle best;
    double best_gain = 0;
    for (Index j = 3 * oversampling / 2; j <= last; ++j) {
      const double period = span_ * oversampling / static_cast<double>(j);
      double gain = 0;
      // A fundamental must itself be seen, or any strong peak would bring in its subharmonics.
      for (Index h = 1; h <= most_harmonics(period) && gains[j] > 0; ++h) {
        gain += gains[h * j <= last ? h * j : 2 * last - h * j] - harmonic_cost_;
        if (gain <= best_gain) continue;
        best_gain = gain;
        best = {period, h};
      }
    }
    if (best_gain == 0) break;
    clear(best);
    found.push_back(best);
  }
  return found;
}

Index Periodogram::more_harmonics(const Cycle& cycle) const {
  const Index last = std::ssize(gains_) - 1;
  Index best = cycle.harmonics + 1;
  double gain = 0, best_gain = 0;
  for (Index h = best; h <= most_harmonics(cycle.period); ++h) {
    gain += gains_[std::min<Index>(std::lround(h * frequency_index(cycle.period)), last)] -
            harmonic_cost_;
    if (gain <= best_gain) continue;
    best_gain = gain;
    best = h;
  }
  return best;
}

Index most_harmonics(double period) {
  return static_cast<Index>(std::clamp(period / 2 + 0.1, 1.0, 12.0));
}

Matrix tapered_values(const TrialRows& trial) {
  const Index rows = trial.fitted;
  Matrix values = trial.values.topRows(rows);
  if (rows == 0) return values;
  const double span = trial.time[rows - 1] - trial.time[0] + 1;
  const Vector place = (as_vector(trial.time).head(rows).array() - trial.time[0] + 0.5) / span;
  Vector taper(rows);
  for (Index n = 0; n < rows; ++n) taper(n) = 1 - std::cos(full_turn * place(n));
  for (Index d = 0; d < values.cols(); ++d) {
    const Vector seen = values.col(d).array().isFinite().cast<double>();
    Vector value = (seen.array() > 0).select(values.col(d), 0);
    const double count = std::max(seen.sum(), 1.0);
    const Vector centred = seen.array() * (place.array() - seen.dot(place) / count);
    value -= seen * (value.sum() / count);
    value -= centred * (centred.dot(value) / std::max(centred.squaredNorm(), 1e-12));
    values.col(d) = value.cwiseProduct(taper) * (static_cast<double>(rows) / count);
  }
  return values;
}

Vector fourier_readout(std::span<const TrialRows> trials, double frequency) {
  const Index channels = trials.front().values.cols();
  std::vector<Matrix> coefficients;  // [2, D] for each trial
  Vector power = Vector::Zero(channels);
  for (const TrialRows& trial : trials) {
    Matrix waves(2, trial.fitted);
    for (Index n = 0; n < trial.fitted; ++n) {
      waves(0, n) = std::cos(frequency * trial.time[n]);
      waves(1, n) = -std::sin(frequency * trial.time[n]);
    }
    coefficients.emplace_back(product(waves, tapered_values(trial)) /
                              std::max(trial.fitted, Index{1}));
    power += coefficients.back().colwise().squaredNorm().transpose();
  }
  // The cross-spectrum with the strongest channel is free of each trial's phase.
  Index strongest = 0;
  const double strength = power.maxCoeff(&strongest);
  Vector readout = Vector::Zero(2 * channels);
  for (const Matrix& own : coefficients) {
    const double real = own(0, strongest), imaginary = own(1, strongest);
    readout.head(channels) += (real * own.row(0) + imaginary * own.row(1)).transpose();
    readout.tail(channels) += (real * own.row(1) - imaginary * own.row(0)).transpose();
  }
  return strength > 0 ? Vector(readout * std::sqrt(2 / (strength * std::ssize(trials)))) : readout;
}

}  // namespace hsde
