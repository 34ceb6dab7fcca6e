#pragma once

#include "core/dense.hpp"
#include "data/dataset.hpp"
#include "model/model.hpp"

namespace hsde {

/// Watches simulated rates of counts. Under the log link they can far outgrow the data, though the
/// states stay near them.
class RunawayRates {
 public:
  RunawayRates(const Model& model, const ObservationOptions& options);

  /// Takes a standardised signal. One that is not finite has diverged, and is counted elsewhere.
  void see(Index channel, double signal) {
    if (signal > largest_[channel] && signal < HUGE_VAL) largest_[channel] = signal;
  }

  /// Names the channel that went farthest beyond its counts, if any went far. Collective.
  void review(const Dataset& data, const Notify& notify) const;

 private:
  const Model* model_;
  bool unbounded_;
  Numbers largest_;
};

}  // namespace hsde
