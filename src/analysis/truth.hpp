#pragma once

#include <filesystem>
#include <vector>

#include "filter/trial_rows.hpp"
#include "store/stored_problem.hpp"

namespace hsde {

/// Noise-free values, matched to the held-out rows of some data by trial and time.
class Truth {
 public:
  /// Reads `path` as `options` read `data`. Refuses it if a held-out row has no match. Collective.
  Truth(const StoredProblem& run, Options options, const std::filesystem::path& path,
        const Dataset& data);

  /// For each of `trials`, its true values [rows, D], standardised. Collective.
  [[nodiscard]] std::vector<Matrix> fetch(const std::vector<TrialRows>& trials,
                                          const Units& units) const;

 private:
  Dataset truth_;
  std::vector<std::vector<Index>> matches_;  // for each trial and held-out row, a row of `truth_`
};

}  // namespace hsde
