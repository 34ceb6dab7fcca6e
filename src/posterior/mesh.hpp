#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/index.hpp"
#include "data/input_track.hpp"

namespace hsde {

/// A stretch of one trial, and the unit of work: an element, or with an encoder the whole trial.
struct Segment {
  Index id = 0;                  // among all ranks' segments
  Index trial = 0;               // among the fitted trials
  double start = 0, length = 0;  // in typical gaps since the trial began; the length may be zero
  Range rows;                    // of the timeline, that fall within it
  bool opens_trial = false, closes_trial = false;
};

/// The rows that are fitted.
struct TrialTimes {
  std::span<const double> time;  // of every row of the timeline, in the user's units
  std::vector<Range> trials;     // none is empty
  std::vector<std::string> ids;
  double typical_gap = 1;
  std::span<const double> exposure{};       // of every row, or empty
  std::vector<const InputTrack*> tracks{};  // of each trial, or empty
  Index inputs = 0;                         // on each track
  bool censored = false;                    // whether any cell is, where that has been looked up

  [[nodiscard]] const InputTrack* track(Index trial) const {
    return tracks.empty() ? nullptr : tracks[trial];
  }
  [[nodiscard]] double origin(Index trial) const { return time[trials[trial].begin]; }

  /// The time of `row` in typical gaps since its trial began.
  [[nodiscard]] double elapsed(Index trial, Index row) const {
    return (time[row] - origin(trial)) / typical_gap;
  }
};

/// In the user's units. Infinite lengths make each trial one segment.
struct MeshRule {
  double min_length = 0;
  double max_length = 0;
};

/// Some consecutive segments of a mesh, and the size of the whole.
struct Mesh {
  Index total_segments = 0;
  std::vector<Segment> segments;
};

/// Cuts each trial at its observations and its inputs' knots, but not within `min_length` of the
/// last cut, and splits what is longer than `max_length` evenly. Only the segments with ids in
/// `keep` are stored.
[[nodiscard]] Mesh cut_mesh(const TrialTimes& trial_times, const MeshRule& rule, Range keep);

}  // namespace hsde
