#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "api/data_choice.hpp"

namespace hsde {

/// The flags of `hsde evaluate`.
struct EvaluateOptions {
  std::filesystem::path truth;
  std::vector<std::string> origins;
  std::optional<Index> leads, particles;
  Index paths = 256;
  std::vector<std::string> skip;  // of "nelbo", "filter", "forecast" and "spectra"
  std::int64_t seed = 0;
  Index most_rows = std::numeric_limits<Index>::max();  // no flag: a report scores the first trials
};

/// Writes scores.json in the folder `out`, and returns its main figures as text. Collective.
[[nodiscard]] std::string evaluate(const StoredProblem& run, const DataChoice& choice,
                                   const EvaluateOptions& options, const std::filesystem::path& out,
                                   const Notify& notify);

}  // namespace hsde
