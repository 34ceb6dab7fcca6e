#include "posterior/mesh.hpp"

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"

namespace hsde {
namespace {

constexpr double slack = 1e-6;  // so that rounding in the times does not decide a cut
constexpr double max_pieces = 1e4;
constexpr Index max_segments = (Index{1} << 31) - 1;

/// The row at which the stretch from row `from` ends.
Index next_cut(std::span<const double> time, Index from, Index last, double min_length) {
  const auto is_far = [&](Index a, Index b) {
    return time[b] - time[a] >= min_length * (1 - slack);
  };
  Index row = from;
  while (row < last && !is_far(from, row)) ++row;
  return is_far(row, last) ? row : last;
}

/// The next knot of the inputs that is far enough from both `from` and `to`; or else `to`.
double next_knot(const InputTrack* track, double from, double to, double min_length) {
  if (track == nullptr) return to;
  const double far = min_length * (1 - slack);
  const auto knot = std::upper_bound(track->time.begin(), track->time.end(), from + far);
  return knot != track->time.end() && to - *knot >= far ? *knot : to;
}

Index count_pieces(const TrialTimes& trial_times, Index trial, double from, double to,
                   double max_length) {
  const double pieces = std::ceil((to - from) / max_length - slack);
  if (pieces > max_pieces) {
    refuse(
        "Trial {} has a gap from time {} to {}, which needs {:.3g} elements; the limit is {:.0f}. "
        "Correct the time, cut the trial there with data.windows, or raise posterior.max_length.",
        trial_times.ids[trial], from, to, pieces, max_pieces);
  }
  return std::max<Index>(1, static_cast<Index>(pieces));
}

/// Appends segments to a mesh, one stretch between two cuts at a time.
struct Cutter {
  /// From the time `from` to `to`. Its rows are the first of `rows`, which it removes; all of them
  /// if it ends at an observation.
  void add(Index trial, double from, double to, Range& rows) {
    const Range whole = trial_times->trials[trial];
    const Index pieces = count_pieces(*trial_times, trial, from, to, max_length);
    const double start = (from - trial_times->origin(trial)) / trial_times->typical_gap;
    const double span = (to - from) / trial_times->typical_gap;
    const double length = (span > 0 ? std::max(span, shortest) : 0) / static_cast<double>(pieces);

    for (Index piece = 0; piece < pieces; ++piece, ++mesh.total_segments) {
      const bool takes_all = piece == pieces - 1 && to == trial_times->time[rows.end];
      Segment segment{mesh.total_segments,
                      trial,
                      start + static_cast<double>(piece) * length,
                      length,
                      rows,
                      start == 0 && piece == 0,
                      takes_all && rows.end == whole.end - 1};
      const double end = segment.start + length;
      while (rows.size() > 0 && (takes_all || trial_times->elapsed(trial, rows.begin) < end))
        ++rows.begin;
      segment.rows.end = segment.closes_trial ? whole.end : rows.begin;
      if (keep.contains(segment.id)) mesh.segments.push_back(segment);
    }
    if (mesh.total_segments > max_segments) {
      refuse("The data need more than {} elements. Raise posterior.max_length and min_length.",
             max_segments);
    }
  }

  const TrialTimes* trial_times;
  double shortest, max_length;
  Range keep;
  Mesh mesh{};
};

}  // namespace

Mesh cut_mesh(const TrialTimes& trial_times, const MeshRule& rule, Range keep) {
  const double min_length = std::max(rule.min_length, slack * trial_times.typical_gap);
  // A whole trial of nearly coincident times runs on a little, or its rates would be huge.
  Cutter cutter{&trial_times, std::min(min_length / trial_times.typical_gap, 0.1), rule.max_length,
                keep};
  for (Index trial = 0; trial < std::ssize(trial_times.trials); ++trial) {
    const Index last = trial_times.trials[trial].end - 1;
    Range rows{trial_times.trials[trial].begin, 0};
    do {
      rows.end = next_cut(trial_times.time, rows.begin, last, min_length);
      const double to = trial_times.time[rows.end];
      double from = trial_times.time[rows.begin];
      do {
        const double cut = next_knot(trial_times.track(trial), from, to, min_length);
        cutter.add(trial, from, cut, rows);
        from = cut;
      } while (from < to);
    } while (rows.begin < last);
  }
  return std::move(cutter.mesh);
}

}  // namespace hsde
