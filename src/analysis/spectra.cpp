#include "analysis/spectra.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "analysis/trial_choice.hpp"
#include "linalg/dense.hpp"
#include "simulate/forecast_paths.hpp"

namespace hsde {
namespace {

constexpr Index max_lag = 128;  // typical gaps
constexpr Index max_rows = 20'000;
constexpr Index simulated_rows = 100'000;
constexpr Index paths_a_task = 8;

/// Sums over pairs of rows, by their distance in time rounded to typical gaps.
class LagSums {
 public:
  /// `gap` is in internal time, whose unit may span several rows.
  LagSums(Index lags, double gap, Index channels)
      : lags_(lags), gap_(gap), sums_(Matrix::Zero(3 * lags, channels)) {}

  /// `values` is [rows, D], and not finite where missing.
  void add(const Numbers& time, const Matrix& values) {
    const Matrix seen = values.array().isFinite().cast<double>();
    const Matrix y = values.array().isFinite().select(values, 0);
    for (Index i = 0; i < y.rows(); ++i) {
      for (Index j = i; j < y.rows(); ++j) {
        const Index lag = std::llround((time[j] - time[i]) / gap_);
        if (lag >= lags_) break;
        if (lag == 0 && j > i) continue;  // lag 0 is the variance, noise included
        sums_.row(lag) += seen.row(i).cwiseProduct(seen.row(j));
        sums_.row(lags_ + lag) +=
            y.row(i).cwiseProduct(seen.row(j)) + y.row(j).cwiseProduct(seen.row(i));
        sums_.row(2 * lags_ + lag) += y.row(i).cwiseProduct(y.row(j));
      }
    }
  }

  /// [D, lags], about the mean of all rows. Collective.
  [[nodiscard]] Matrix covariances(const Communicator& comm) {
    comm.reduce(entries_of(sums_));
    Matrix result(sums_.cols(), lags_);
    for_each_entry(view_of(result), [&](Index d, Index lag) {
      const double mean = sums_(lags_, d) / (2 * sums_(0, d));
      result(d, lag) =
          (sums_(2 * lags_ + lag, d) - mean * sums_(lags_ + lag, d)) / sums_(lag, d) + mean * mean;
    });
    return result;
  }

 private:
  Index lags_;
  double gap_;
  Matrix sums_;  // [3, lags, D]: the count, the sum of both values, the sum of their product
};

/// The spectrum is the cosine transform of the covariances under Parzen's lag window.
SecondMoments second_moments(const Matrix& covariances, double gap, const Units& units) {
  const Index lags = covariances.cols();
  Matrix transform(lags, lags);
  for_each_entry(view_of(transform), [&](Index lag, Index n) {
    const double u = static_cast<double>(lag) / static_cast<double>(lags);
    const double window = u < 0.5 ? 1 - 6 * u * u * (1 - u) : 2 * std::pow(1 - u, 3);
    const double phase =
        std::numbers::pi * static_cast<double>(lag * n) / static_cast<double>(lags - 1);
    transform(lag, n) = (lag == 0 ? 2 : 4) * gap * window * std::cos(phase);
  });
  const Matrix known = covariances.array().isFinite().select(covariances, 0);
  const Vector squared_scale = as_vector(units.channels.scale).cwiseAbs2();
  const auto rows_of = [](const Matrix& matrix) {
    NumberRows rows;
    for (const auto row : matrix.rowwise()) rows.emplace_back(row.begin(), row.end());
    return rows;
  };
  return {rows_of(covariances.array().colwise() / covariances.col(0).array()),
          rows_of(squared_scale.asDiagonal() * product(known, transform).cwiseMax(0))};
}

/// Adds paths that start from the trial's first row. Returns how many diverged.
Index add_paths(const Model& model, const TrialRows& trial, Range which, std::int64_t seed,
                LagSums& sums) {
  ForecastPaths paths(model, which, seed);
  paths.start(OriginFilter(model, {}).after(trial, 1), trial, 0);
  std::vector<Matrix> series(which.size(), trial.values);
  for (Index row = 0; row < trial.size(); ++row) {
    paths.advance_to(trial.time[row], trial.exposure[row]);
    for (Index n = 0; n < which.size(); ++n) {
      series[n].row(row) =
          trial.values.row(row).array().isNaN().select(NAN, paths.observations().row(n));
    }
  }
  Index diverged = 0;
  for (Index n = 0; n < which.size(); ++n) {
    if (paths.observations().row(n).allFinite()) {
      sums.add(trial.time, series[n]);
    } else {
      ++diverged;
    }
  }
  return diverged;
}

}  // namespace

Spectra compare_spectra(const Model& model, const Dataset& data, std::int64_t seed) {
  const Communicator& comm = data.comm();
  const Dataset used =
      data.with_trials(leading_trials(all_held_out(data.timeline().trials), max_rows));
  const Timeline& timeline = used.timeline();
  const double gap = typical_gap(data.timeline());
  Index rows = 0;
  double span = 0;
  for (const Trial& trial : timeline.trials) {
    rows += trial.held_out.size();
    span = std::max(span, timeline.time[trial.held_out.end - 1] - timeline.time[trial.fitted.end]);
  }
  const Index lags = 1 + static_cast<Index>(std::min<double>(span / gap / 2 + 1e-6, max_lag));
  if (lags < 3) return {};

  const Index tasks_a_trial = std::clamp<Index>(simulated_rows / (rows * paths_a_task), 1, 16);
  const Index tasks = std::ssize(timeline.trials) * tasks_a_trial;
  const Range mine = comm.local_range(tasks);
  const auto trials = fetch_trials(used, model.units, trials_of(mine, tasks_a_trial));
  LagSums of_data(lags, gap / model.units.time, model.channels());
  LagSums of_model(lags, gap / model.units.time, model.channels());
  Index diverged = 0;
  comm.together([&] {
    for (Index task = mine.begin; task < mine.end; ++task) {
      const TrialRows& trial = trials[task / tasks_a_trial - trials[0].number];
      const Index first = task % tasks_a_trial * paths_a_task;
      if (first == 0) of_data.add(trial.time, trial.values);
      diverged += add_paths(model, trial, {first, first + paths_a_task}, seed, of_model);
    }
  });

  Spectra spectra;
  spectra.data = second_moments(of_data.covariances(comm), gap, model.units);
  spectra.model = second_moments(of_model.covariances(comm), gap, model.units);
  spectra.paths = tasks * paths_a_task;
  spectra.diverged = comm.sum(diverged);
  for (Index n = 0; n < lags; ++n) {
    spectra.lags.push_back(static_cast<double>(n) * gap);
    spectra.frequencies.push_back(static_cast<double>(n) / static_cast<double>(2 * lags - 2) / gap);
  }
  return spectra;
}

}  // namespace hsde
