#include "analysis/evidence.hpp"

#include <algorithm>
#include <cmath>

#include "filter/particle_filter.hpp"
#include "inference/mechanism/mechanism_loss.hpp"
#include "parallel/memory.hpp"

namespace hsde {
namespace {

constexpr Index filters = 8;
constexpr Index longest_run = 256;  // of rows; so a long trial has work for many ranks

/// As many as some seconds of one core allow.
Index affordable_particles(const Model& model, Index rows) {
  if (model.is_linear_gaussian()) return ParticleFilter::group;
  constexpr double budget = 5e9;  // multiplications for each piece of a leg
  const auto dim = static_cast<double>(model.dim());
  const double piece = 2 * static_cast<double>(model.parameters.size()) + dim * (12 * dim + 600);
  return std::clamp<Index>(std::llround(budget / piece) / (rows * filters), 32, 1024);
}

/// Sums over the held-out rows.
struct Totals {
  Numbers log_all, log_fitted;  // [runs, filters]: with and without the rows of the run
  double values = 0, loss = 0;
  double loss_square = 0, loss_values = 0, values_square = 0;
  double ess = 0, ess_count = 0, least_ess = HUGE_VAL;

  void reduce(const Communicator& comm) {
    comm.reduce(log_all);
    comm.reduce(log_fitted);
    for (double* sum :
         {&values, &loss, &loss_square, &loss_values, &values_square, &ess, &ess_count}) {
      *sum = comm.sum(*sum);
    }
    least_ess = -comm.max(-least_ess);
  }
};

void add_gaussian_scores(GaussianFilter& filter, Gaussian state, const TrialRows& trial,
                         Index first, Range rows, Totals& totals) {
  filter.run(state, trial, {first, rows.begin});
  for (Index row = rows.begin; row < rows.end; ++row) {
    const double loss = filter.run(state, trial, {row, row + 1});
    const auto values = static_cast<double>(
        trial.values.cols() - std::ranges::count_if(trial.values.row(row), is_absent));
    totals.values += values;
    totals.loss += loss;
    totals.loss_square += loss * loss;
    totals.loss_values += loss * values;
    totals.values_square += values * values;
  }
}

/// The logarithm of the mean of a run's estimates, without the one `left_out`.
double pooled(std::span<const double> logs, Index left_out) {
  double top = -HUGE_VAL;
  for (Index n = 0; n < filters; ++n) top = n == left_out ? top : std::max(top, logs[n]);
  double sum = 0;
  for (Index n = 0; n < filters; ++n) sum += n == left_out ? 0 : std::exp(logs[n] - top);
  return top + std::log(sum / (left_out < 0 ? filters : filters - 1));
}

/// With the jackknife's standard error.
Estimate pooled_nll(const Totals& totals) {
  double value = 0;
  double variance = 0;
  for (std::size_t first = 0; first < totals.log_all.size(); first += filters) {
    const auto nll = [&](Index left_out) {
      return pooled(std::span(totals.log_fitted).subspan(first), left_out) -
             pooled(std::span(totals.log_all).subspan(first), left_out);
    };
    Numbers partial(filters);
    for (Index n = 0; n < filters; ++n) partial[n] = nll(n);
    value += nll(-1);
    variance += std::pow((filters - 1) * mean_of(partial).se, 2);
  }
  return {value, std::sqrt(variance)};
}

/// Of a Mechanism: all rows, less the fitted ones.
LogEvidence filtered_evidence(const Model& model, const Dataset& data) {
  std::vector<Trial> whole = data.timeline().trials;
  const Range mine = data.comm().local_range(std::ssize(whole));
  Index values = 0;
  for (const TrialRows& trial : fetch_trials(data, model.units, mine)) {
    const auto held_out = trial.values.bottomRows(trial.size() - trial.fitted).reshaped();
    values += held_out.size() - std::count_if(held_out.begin(), held_out.end(), is_absent);
  }
  for (Trial& trial : whole) trial.fitted.end = trial.held_out.begin = trial.held_out.end;
  const double loss =
      mechanism_losses(model, data.with_trials(whole)).sum() - mechanism_losses(model, data).sum();
  return {{loss, 0}, loss, NAN, data.comm().sum(values)};
}

}  // namespace

LogEvidence estimate_evidence(const Model& model, const Dataset& data,
                              std::optional<Index> particles, std::int64_t seed) {
  if (model.mechanism) return filtered_evidence(model, data);
  const Communicator& comm = data.comm();
  const auto runs = cut_rows(data.timeline().trials, &Trial::held_out, longest_run);
  Index held_out = 0;
  Index passed = 0;
  for (const auto& [trial, rows] : runs) {
    held_out += rows.size();
    passed += rows.size() + 2 * std::min(rows.begin, ParticleFilter::lead_in);
  }
  constexpr Index group = ParticleFilter::group;
  const Index count =
      (particles.value_or(affordable_particles(model, passed)) + group - 1) / group * group;
  check_memory(comm, 8.0 * (filters + 4) * static_cast<double>(count * model.dim()),
               "The particle filter", "Lower --particles.");

  const Index streams = std::ssize(runs) * filters;
  const Range mine = comm.local_range(streams);
  const Range my_runs = trials_of(mine, filters);
  const Range wanted = mine.size() == 0
                           ? Range{}
                           : Range{runs[my_runs.begin].trial, runs[my_runs.end - 1].trial + 1};
  const auto local = fetch_trials(data, model.units, wanted);
  Totals totals{Numbers(streams), Numbers(streams)};
  comm.together([&] {
    ModelKernels<double> kernels(model);
    GaussianFilter gaussian(kernels);
    ParticleFilter filter(kernels, count, seed);
    TrialWalk walk(kernels);
    for (Index run = my_runs.begin; run < my_runs.end; ++run) {
      const TrialRows& trial = local[runs[run].trial - wanted.begin];
      const Range rows = runs[run].rows;
      const Index base = run * filters;
      const Range own{std::max(base, mine.begin), std::min(base + filters, mine.end)};
      const Index first = std::max<Index>(rows.begin - ParticleFilter::lead_in, 0);
      const Gaussian& state = walk.after(trial, first);
      if (own.begin == base) add_gaussian_scores(gaussian, state, trial, first, rows, totals);
      if (model.is_exact) continue;  // the Gaussian filter is

      const auto all = filter.run(state, trial, {first, rows.end}, own);
      const auto fitted = filter.run(state, trial, {first, rows.begin}, own);
      for (Index n = 0; n < own.size(); ++n) {
        totals.log_all[own.begin + n] = all[n].log_evidence;
        totals.log_fitted[own.begin + n] = fitted[n].log_evidence;
        totals.ess += all[n].ess_sum;
        totals.ess_count += static_cast<double>(rows.end - first);
        totals.least_ess = std::min(totals.least_ess, all[n].least_ess);
      }
    }
  });
  totals.reduce(comm);

  // Under the model, the rows' one-step losses are uncorrelated.
  const double rate = totals.loss / totals.values;
  const double scatter =
      totals.loss_square - 2 * rate * totals.loss_values + rate * rate * totals.values_square;
  const auto rows = static_cast<double>(held_out);
  const double data_se = held_out > 1 ? std::sqrt(scatter * rows / (rows - 1)) : NAN;
  if (model.is_exact) return {{totals.loss, 0}, totals.loss, data_se, std::llround(totals.values)};
  return {pooled_nll(totals),
          totals.loss,
          data_se,
          std::llround(totals.values),
          filters,
          count,
          totals.ess / totals.ess_count,
          totals.least_ess};
}

}  // namespace hsde
