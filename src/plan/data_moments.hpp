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
  Standardization ceiling{};  // of counts for the typical exposure: the mean and sd of its prior
};

/// Refuses a channel that has no value. The unit of time is the trials' typical gap; or, where
/// elements should span several rows, their length. Collective.
[[nodiscard]] DataMoments measure_moments(const ChannelMeans& rows, const TrialTimes& trial_times,
                                          const Dataset& data, const PosteriorOptions& given);

/// For `DataMoments::ceiling`, at the typical `exposure`. It keeps within twice the largest count,
/// unless the trials end above all their earlier ones, as in an outbreak. Collective.
[[nodiscard]] Standardization measure_ceilings(const ChannelMeans& rows,
                                               const TrialTimes& trial_times, const Dataset& data,
                                               double exposure);

}  // namespace hsde
