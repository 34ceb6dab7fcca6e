#pragma once

#include <string>
#include <vector>

#include "base/fail.hpp"
#include "data/input_track.hpp"
#include "data/signal.hpp"
#include "data/timeline.hpp"
#include "hsde/series.hpp"

namespace hsde {

/// The known inputs u(t) of a data set, on one clock. Every rank has all of them.
struct Inputs {
  [[nodiscard]] Index size() const { return std::ssize(names); }

  /// Null if there are no inputs. It has no knots if the trial's inputs share no time.
  [[nodiscard]] const InputTrack* track_of(const Trial& trial) const {
    return tracks.empty() ? nullptr : &tracks[tracks.size() == 1 ? 0 : trial.source];
  }
  [[nodiscard]] const Signal& signal(Index input, Index source) const {
    return signals[input][signals[input].size() == 1 ? 0 : source];
  }

  /// Within each trial.
  [[nodiscard]] bool is_constant(Index input) const;

  /// Adds the inputs of `series`, whose trials are the source trials; or one for all, if it has
  /// one. `origin` names it in messages.
  void add(const Series& series, const std::string& origin, const DataOptions& options,
           const Notify& notify);
  /// Makes each input that `later` has follow it from its first time on, in all trials.
  void continue_with(const Inputs& later, bool dated, const Notify& notify);
  /// Makes `tracks` from `signals`.
  void merge_signals();

  /// Refuses an input that is not known for `trial` from `first` to `last`.
  void check_cover(const Trial& trial, double first, double last, bool dated) const;

  std::vector<std::string> names;
  std::vector<InputTrack> tracks;  // one for all trials, or one for each source trial
  /// [U][1 or source trials]: what the tracks are made of, with what lies beyond their ends.
  std::vector<std::vector<Signal>> signals{};
  bool held = true;
};

}  // namespace hsde
