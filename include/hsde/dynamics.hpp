#pragma once

#include <complex>
#include <optional>
#include <string>
#include <vector>

#include "hsde/options.hpp"

// What `analyze` takes and gives: the drift alone, in the user's units (docs/predict.md).

namespace hsde {

struct AnalyzeOptions {
  /// A known input, held at one value after another. The others stay at their means.
  struct Sweep {
    std::string input;
    double from = 0, to = 0;
    int values = 21;
  };
  std::optional<Sweep> vary{};
};

/// One turn of an oscillation.
struct Turn {
  double period = 0;
  Numbers amplitude;  ///< [D] half of each channel's range
};

struct FixedPoint {
  Numbers state, signal;                          ///< [K], [D]
  std::vector<std::complex<double>> eigenvalues;  ///< the least stable first
  std::vector<Turn> turns{};                      ///< of a spiral into it or out of it
};

struct LimitCycle : Turn {
  Numbers state;                                  ///< [K] a point on it
  std::vector<std::complex<double>> multipliers;  ///< the largest first; one of them is 1
};

struct Portrait {
  std::vector<FixedPoint> fixed_points;
  std::vector<LimitCycle> cycles;
  double lyapunov_exponent = 0;  ///< the largest; NaN if every path diverges
};

/// With the inputs at their means; and at each of the `values` of a sweep.
struct Analysis : Portrait {
  std::vector<std::string> channels{};
  std::string input{};
  Numbers values{};
  std::vector<Portrait> along{};
};

/// The text of analysis.json, but for its `fit`.
[[nodiscard]] std::string json_text(const Analysis& analysis);

struct DriftValues {
  Numbers mean;  ///< [N, K]
  Numbers sd;    ///< [N, K] over the draws that forecasts take; empty if there are none
};

}  // namespace hsde
