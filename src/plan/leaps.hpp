#pragma once

#include <span>
#include <vector>

#include "base/index.hpp"
#include "hsde/options.hpp"

// Values that stand apart from their neighbours (docs/ladder.md, "Outliers"). A series is one
// channel of a trial, with NaN where it has no value.

namespace hsde {

struct Leap {
  Index place = 0;
  double size = 0;    // in typical steps, or in the neighbours' scatter if that is larger
  double middle = 0;  // of the neighbours
};

/// A value's neighbours lie within so many rows.
inline constexpr Index leap_reach = 32;

/// Those at `places` of the series, whose typical `step` is known.
[[nodiscard]] std::vector<Leap> find_leaps(std::span<const double> series, Range places,
                                           double step);

/// Which of the leaps in some series are better told as outliers than by an Autoregression.
struct LeapVerdict {
  explicit LeapVerdict(const std::vector<Numbers>& trials);

  double step = 0;               // the standard deviation of a change, robustly; 0 if there is none
  double least_outlier = 0;      // the size from which a leap is one
  double cost = 0;               // of telling them, in nats
  std::vector<Numbers> regular;  // the values, with a neighbours' middle for each outlier
};

}  // namespace hsde
