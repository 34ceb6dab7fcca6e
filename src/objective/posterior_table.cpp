#include "objective/posterior_table.hpp"
#include <tuple>

namespace hsde {
namespace {

/// Lists the table's trials and times. Returns each row's position within its segment, and sets
/// `rows` to each segment's rows of the table.
std::vector<double> list_times(const Partition& partition, PosteriorTable& table,
                               std::vector<Range>& rows) {
  const TrialTimes& trial_times = *partition.trial_times;
  std::vector<double> positions;
  for (const Segment& segment : partition.mesh.segments) {
    const Index first = table.rows();
    const auto append = [&](double time, double position) {
      if (table.rows() > first && table.time.back() == time) return;
      table.trial.push_back(segment.trial);
      table.time.push_back(time);
      positions.push_back(position);
    };
    if (segment.rows.size() == 0) {
      append(trial_times.origin(segment.trial) + segment.start * trial_times.typical_gap, 0);
    }
    for (Index row = segment.rows.begin; row < segment.rows.end; ++row) {
      append(trial_times.time[row], partition.position(segment, row));
    }
    rows.push_back({first, table.rows()});
  }
  return positions;
}

void store_row(const Standardization& units, ConstLanes<double> mean, ConstLanes<double> variance,
               Index lane, double* user_mean, double* user_sd) {
  for (Index i = 0; i < units.size(); ++i) {
    std::tie(user_mean[i], user_sd[i]) =
        units.moments(i, mean(i)[lane], std::sqrt(std::max(variance(i)[lane], 0.0)));
  }
}

}  // namespace

PosteriorTable tabulate(const Model& model, const Posterior& posterior, const Partition& partition,
                        std::span<const double> points) {
  const Index dim = model.dim();
  const Index channels = model.channels();
  PosteriorTable table;
  std::vector<Range> segment_rows;
  const std::vector<double> positions = list_times(partition, table, segment_rows);
  for (auto* states : {&table.state_mean, &table.state_sd}) states->resize(table.rows() * dim);
  for (auto* signal : {&table.signal_mean, &table.signal_sd}) {
    signal->resize(table.rows() * channels);
  }

  ModelKernels<double> kernels(model);
  const Index draws =
      2 * std::clamp<Index>(250'000 / std::ssize(partition.trial_times->time), 16, 256);
  const auto marginals = posterior.marginals(partition, kernels, draws);
  Marginal<double> q(posterior.blocks());
  const Batch<double> mean(channels);
  const Batch<double> variance(channels);
  const auto rows_of = [&](const Segment& s) {
    return segment_rows[&s - partition.mesh.segments.data()];
  };

  for_each_batch<double>(partition, [&](const SegmentBatch<double>& batch) {
    marginals->load(batch, points);
    for (Index n = 0; n < std::max<Index>(batch.most_rows(), 1); ++n) {
      const Pack<double> position = batch.gather([&](const Segment& s) {
        return positions[std::min(rows_of(s).begin + n, rows_of(s).end - 1)];
      });
      marginals->marginal(position, false, q);
      kernels.likelihood->signal_moments(q, mean, variance);
      for (Index lane = 0; lane < batch.count; ++lane) {
        const Range rows = rows_of(*batch.segments[lane]);
        const Index row = rows.begin + n;
        if (row >= rows.end) continue;
        store_row(model.units.states, q.mean, q.covariance.diagonal(), lane,
                  &table.state_mean[row * dim], &table.state_sd[row * dim]);
        store_row(model.units.channels, mean, variance, lane, &table.signal_mean[row * channels],
                  &table.signal_sd[row * channels]);
      }
    }
  });
  return table;
}

}  // namespace hsde
