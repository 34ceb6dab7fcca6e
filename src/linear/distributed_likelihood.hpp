#pragma once

#include <memory>

#include "data/dataset.hpp"
#include "linear/system.hpp"
#include "model/units.hpp"

namespace hsde {

/// The exact -log p(y) of all fitted rows, for standardised channels. The ranks share the rows
/// evenly, within a trial too, and the result depends on their number only by rounding.
class DistributedLikelihood {
 public:
  /// Keeps a copy of this rank's rows. The data's communicator must outlive it. Collective.
  DistributedLikelihood(const Dataset& data, const Units& units);
  DistributedLikelihood(DistributedLikelihood&&) noexcept;
  ~DistributedLikelihood();

  /// Overwrites `gradient`, unless that is null on all ranks. Infinite if the filter breaks down.
  /// Collective.
  double evaluate(const LinearSystem& system, LinearSystem* gradient);

  /// The number of fitted cells that are not missing.
  [[nodiscard]] Index values() const;
  /// What to add to `evaluate` for a density of the user's units.
  [[nodiscard]] double unit_loss() const;

 private:
  class Work;
  std::unique_ptr<Work> work_;
};

}  // namespace hsde
