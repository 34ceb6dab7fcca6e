#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/baselines.hpp"
#include "analysis/truth.hpp"
#include "hsde/scores.hpp"
#include "inference/fitted.hpp"

namespace hsde {

/// The forecasts to make: from each origin, of the `leads` rows that follow it.
struct RollingPlan {
  struct Origin {
    Index trial = 0, row = 0;  // the last row that is known, counted from 0 in its trial
  };
  std::vector<Origin> origins;  // rising
  Index leads = 0;
};

/// `origins` are the words of --origins: ROW, or FIRST:LAST:EVERY. With none, origins are spread
/// over the held-out rows; the plan is empty if no held-out row has a row before it.
[[nodiscard]] RollingPlan plan_rolling(const std::vector<Trial>& trials,
                                       const std::vector<std::string>& origins,
                                       std::optional<Index> leads);

/// Ranks share the origins. Squared errors are against `truth` if there is one. Collective.
[[nodiscard]] RollingScores score_rolling(const Fitted& fitted, const Dataset& data,
                                          const RollingPlan& plan, const Truth* truth,
                                          std::vector<Baseline> baselines, Index paths,
                                          const EvaluateOptions& options);

}  // namespace hsde
