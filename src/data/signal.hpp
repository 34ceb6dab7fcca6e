#pragma once

#include <span>
#include <vector>

#include "base/index.hpp"
#include "data/input_track.hpp"

namespace hsde {

/// One known input on its own clock, from its first knot to its last. Wherever `held` is asked for,
/// it is that of InputTrack.
struct Signal {
  /// At a time from the first knot to the last.
  [[nodiscard]] double at(double when, bool held) const;
  /// Whether it is known from `first` to `last`, but for rounding.
  [[nodiscard]] bool covers(double first, double last) const;

  /// Adds a knot after the others. The one before goes if nothing changes at it.
  void append(double when, double level, bool held);
  /// Becomes `later`, which has a knot, from the first time of that on.
  void continue_with(const Signal& later, bool held);

  std::vector<double> time;   // [knots], strictly rising
  std::vector<double> value;  // [knots], finite
};

/// The knots of all the `signals`, over the span that they fraction. Empty if they fraction none.
[[nodiscard]] std::vector<double> common_clock(std::span<const Signal* const> signals);

/// The `signals` at the times of their common `clock`.
[[nodiscard]] InputTrack merge(std::span<const Signal* const> signals,
                               const std::vector<double>& clock, bool held);

}  // namespace hsde
