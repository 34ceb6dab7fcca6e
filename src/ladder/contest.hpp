#pragma once

#include "analysis/rolling.hpp"
#include "inference/driver.hpp"
#include "inference/problem.hpp"

// Which of two models forecasts held-out rows better.

namespace hsde {

/// Fills `scores` with the CRPS of the forecasts from each origin, in the mean over leads and
/// channels, in units of the channels' `scales`. A path that diverges errs by 100 of them. Ranks
/// share the origins. It is brief, so one that is stopped keeps nothing. The arguments must outlive
/// it.
[[nodiscard]] std::unique_ptr<Stage> make_scoring(const Model& model, const Dataset& data,
                                                  const RollingPlan& plan, const Numbers& scales,
                                                  Numbers& scores);

/// By how many standard errors of the difference `scores` lie below those of the `rival`.
/// `independent` is how many of the forecasts do not overlap.
[[nodiscard]] double lead_of(const Numbers& scores, const Numbers& rival, Index independent);

/// Whether the sizes of a fitted negative binomial are worth a nat each, against Poisson counts.
/// Collective.
[[nodiscard]] bool is_overdispersed(const Problem& problem);

}  // namespace hsde
