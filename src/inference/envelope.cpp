#include "inference/envelope.hpp"

#include <algorithm>
#include <cmath>

namespace hsde {
namespace {

constexpr double deviations = 3;
constexpr double margin = 0.5;      // in standard deviations of the data
constexpr double trend_room = 1.5;  // in lengths of the longest trial

}  // namespace

Envelope envelope_of(const Problem& problem) {
  const Index dim = problem.model->dim();
  const TrialTimes& trial_times = problem.trial_times;
  const auto duration = [&](Index trial) {
    return trial_times.elapsed(trial, trial_times.trials[trial].end - 1);
  };
  Envelope box{Numbers(dim, HUGE_VAL), Numbers(dim, -HUGE_VAL)};
  Numbers trend(dim + 1);  // integrals of t m(t), then of t^2, with t from the middle of its trial

  constexpr Index draws = 8;
  ModelKernels<double> kernels(*problem.model);
  const auto marginals = problem.posterior->marginals(problem.partition, kernels, draws);
  const Entries points = problem.points->entries();
  Marginal<double> q(dim);
  for_each_batch<double>(problem.partition, [&](const SegmentBatch<double>& batch) {
    marginals->load(batch, points);
    const auto pieces = [](const Segment& s) { return 2 * std::max<Index>(s.rows.size(), 1); };
    for (Index n = 0; n <= 2 * std::max<Index>(batch.most_rows(), 1); ++n) {
      const Pack<double> count = batch.gather(pieces);
      const Pack<double> position = min(static_cast<double>(n) / count, 1);
      marginals->marginal(position, false, q);
      for (Index lane = 0; lane < batch.count; ++lane) {
        const Segment& segment = *batch.segments[lane];
        if (n > pieces(segment)) continue;
        const double t =
            segment.start + position[lane] * segment.length - duration(segment.trial) / 2;
        const double weight = segment.length / count[lane] / (n % pieces(segment) == 0 ? 2 : 1);
        for (Index k = 0; k < dim; ++k) {
          const double reach = deviations * std::sqrt(q.covariance(k, k)[lane]) + margin;
          box.low[k] = std::min(box.low[k], q.mean(k)[lane] - reach);
          box.high[k] = std::max(box.high[k], q.mean(k)[lane] + reach);
          trend[k] += weight * t * q.mean(k)[lane];
        }
        trend[dim] += weight * t * t;
      }
    }
  });
  problem.comm().reduce(box.low, MPI_MIN);
  problem.comm().reduce(box.high, MPI_MAX);
  problem.comm().reduce(trend);

  double longest = 0;
  for (Index trial = 0; trial < std::ssize(trial_times.trials); ++trial) {
    longest = std::max(longest, duration(trial));
  }
  for (Index k = 0; k < dim && trend[dim] > 0; ++k) {
    const double room = trend_room * longest * trend[k] / trend[dim];
    (room > 0 ? box.high : box.low)[k] += room;
  }
  return box;
}

}  // namespace hsde
