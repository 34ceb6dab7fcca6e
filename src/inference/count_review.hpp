#pragma once

#include "data/dataset.hpp"
#include "model/model.hpp"

// Counts beside the rates of a model. For other observations, nothing is said. All is collective.

namespace hsde {

/// Names the channels with a count that their ceiling all but rules out.
void review_ceilings(const Model& model, const Dataset& data, const Notify& notify);

/// Watches simulated rates. Without a ceiling they can far outgrow the data, though the states stay
/// near them.
class RunawayRates {
 public:
  explicit RunawayRates(const Model& model) : model_(&model), largest_(model.channels()) {}

  /// Takes a standardised signal. One that is not finite has diverged, and is counted elsewhere.
  void see(Index channel, double signal) {
    if (signal > largest_[channel] && signal < HUGE_VAL) largest_[channel] = signal;
  }

  /// Names the channel that went farthest beyond its counts, if any went far.
  void review(const Dataset& data, const Notify& notify) const;

 private:
  const Model* model_;
  Numbers largest_;
};

}  // namespace hsde
