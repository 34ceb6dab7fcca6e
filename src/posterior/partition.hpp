#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "model/forcing.hpp"
#include "model/observation/likelihood.hpp"
#include "posterior/mesh.hpp"

namespace hsde {

/// One rank's part of the work: consecutive segments, and the data in and around them.
struct Partition {
  const TrialTimes* trial_times = nullptr;
  Mesh mesh;
  Range rows;  // of the timeline, that `values` covers
  Index channels = 0;
  std::vector<double> values;  // [rows, D], standardised; NaN where missing

  [[nodiscard]] double value(Index row, Index channel) const {
    return values[(row - rows.begin) * channels + channel];
  }

  /// Where in its segment a row lies, from 0 to 1.
  [[nodiscard]] double position(const Segment& segment, Index row) const {
    if (segment.length == 0) return 0;
    const double offset = trial_times->elapsed(segment.trial, row) - segment.start;
    return std::clamp(offset / segment.length, 0.0, 1.0);
  }
};

/// A segment for each lane. Lanes from `count` on repeat one of the others, with no weight.
template <class T>
struct SegmentBatch {
  std::array<const Segment*, lanes<T>> segments{};
  Index count = 0;

  /// `of(segment)` in each lane.
  template <class Function>
  [[nodiscard]] Pack<T> gather(Function of) const {
    Pack<T> pack = 0;
    for (Index lane = 0; lane < lanes<T>; ++lane)
      pack.set(lane, static_cast<T>(of(*segments[lane])));
    return pack;
  }

  /// 1 in the lanes that count, else 0.
  [[nodiscard]] Pack<T> active() const {
    Pack<T> pack = 0;
    for (Index lane = 0; lane < count; ++lane) pack.set(lane, 1);
    return pack;
  }

  [[nodiscard]] Index most_rows() const {
    Index most = 0;
    for (const Segment* segment : segments) most = std::max(most, segment->rows.size());
    return most;
  }

  /// Loads row `n` of each segment, with weight 0 where there is none, and returns its position.
  Pack<T> load_row(const Partition& partition, Index n, Observed<T>& y) const {
    Pack<T> position = 0;
    y.clear();
    for (Index lane = 0; lane < count; ++lane) {
      const Index row = segments[lane]->rows.begin + n;
      if (row >= segments[lane]->rows.end) continue;
      position.set(lane, static_cast<T>(partition.position(*segments[lane], row)));
      if (const auto exposure = partition.trial_times->exposure; !exposure.empty()) {
        y.exposure.set(lane, static_cast<T>(exposure[row]));
      }
      for (Index d = 0; d < partition.channels; ++d) y.set(d, lane, partition.value(row, d));
    }
    return position;
  }

  /// Sets `inputs` [U] to the known inputs at `position` along each segment.
  void load_inputs(const TrialTimes& trial_times, const Units& units, Pack<T> position,
                   Lanes<T> inputs) const {
    for (Index lane = 0; inputs.rows > 0 && lane < lanes<T>; ++lane) {
      const Segment& segment = *segments[lane];
      const double inside = std::clamp<double>(position[lane], Forcing::inset, 1 - Forcing::inset);
      Forcing(trial_times.track(segment.trial), trial_times.origin(segment.trial), units)
          .load(segment.start + inside * segment.length, lane, inputs);
    }
  }
};

/// Calls `visit(batch)` until every segment of `runs`, which index `segments`, has been in one.
template <class T, class Visit>
void for_each_batch(std::span<const Segment> segments, std::span<const Range> runs, Visit visit) {
  SegmentBatch<T> batch;
  for (const Range run : runs) {
    for (Index i = run.begin; i < run.end; ++i) {
      batch.segments[batch.count++] = &segments[i];
      if (batch.count < lanes<T>) continue;
      visit(batch);
      batch.count = 0;
    }
  }
  if (batch.count == 0) return;
  std::fill(batch.segments.begin() + batch.count, batch.segments.end(), batch.segments[0]);
  visit(batch);
}

/// The same, for all of a partition.
template <class T, class Visit>
void for_each_batch(const Partition& partition, Visit visit) {
  const Range all{0, std::ssize(partition.mesh.segments)};
  for_each_batch<T>(partition.mesh.segments, std::span(&all, 1), visit);
}

}  // namespace hsde
