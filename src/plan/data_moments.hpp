#pragma once

#include "model/starting_point.hpp"
#include "plan/channel_means.hpp"

namespace hsde {

/// Refuses a channel that has no value. The unit of time is the trials' typical gap; or, where
/// elements should span several rows, their length. Collective.
[[nodiscard]] DataMoments measure_moments(const ChannelMeans& rows, const TrialTimes& trial_times,
                                          const Dataset& data, const PosteriorOptions& given);

/// Adds `at_exposure`, which only a ceiling needs, if the rows have exposures. Collective.
void measure_at_exposure(const ChannelMeans& rows, const TrialTimes& trial_times,
                         const Dataset& data, DataMoments& moments);

}  // namespace hsde
