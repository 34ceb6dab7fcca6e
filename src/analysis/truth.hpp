#pragma once

#include <vector>

#include "filter/trial_rows.hpp"

namespace hsde {

/// Noise-free values, matched to the held-out rows of some data by trial and time.
class Truth {
 public:
  /// Refuses `truth`, which messages call `name`, if a held-out row of `data` has no match within a
  /// rounding error of the typical `gap`.
  Truth(Dataset truth, const std::string& name, const Dataset& data, double gap);

  /// For each of `trials`, its true values [rows, D], standardised. Collective.
  [[nodiscard]] std::vector<Matrix> fetch(const std::vector<TrialRows>& trials,
                                          const Units& units) const;

 private:
  Dataset truth_;
  std::vector<std::vector<Index>> matches_;  // for each trial and held-out row, a row of `truth_`
};

}  // namespace hsde
