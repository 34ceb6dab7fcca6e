#pragma once

#include "model/units.hpp"
#include "plan/channel_means.hpp"

namespace hsde {

/// What the starting values are made from. But for the first two, it is of standardised channels.
struct DataMoments {
  double typical_gap = 1;
  Standardization channels;
  std::vector<double> correlation;  // [D, D]; empty for the identity
  std::vector<double> roughness;    // [D] the mean square change from one value to the next
  double rows_a_gap = 1;  // above 1 for dense data, whose "gap" is the length of an element
  double exposure = 1;    // of a typical count, in the user's units
  Standardization inputs{};
  Standardization at_exposure{};  // of the values, brought to the typical exposure; or empty
};

/// Refuses a channel that has no value. The unit of time is the trials' typical gap; or, where
/// elements should span several rows, their length. Collective.
[[nodiscard]] DataMoments measure_moments(const ChannelMeans& rows, const TrialTimes& trial_times,
                                          const Dataset& data, const PosteriorOptions& given);

/// Adds `at_exposure`, which only a ceiling needs, if the rows have exposures. Collective.
void measure_at_exposure(const ChannelMeans& rows, const TrialTimes& trial_times,
                         const Dataset& data, DataMoments& moments);

}  // namespace hsde
