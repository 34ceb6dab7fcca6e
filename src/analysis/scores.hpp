#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analysis/evidence.hpp"
#include "analysis/rolling.hpp"
#include "analysis/spectra.hpp"

namespace hsde {

/// What `hsde evaluate` found. A part that was skipped is empty.
struct Scores {
  std::string source;  // "data", "holdout" or "training"
  std::vector<std::string> channels;
  Index trials = 0, rows = 0;
  std::optional<Estimate> nelbo;
  bool converged = true;  // the inference behind `nelbo`
  std::optional<Evidence> evidence;
  std::optional<RollingScores> forecast;
  Index paths = 0;  // from each origin
  bool against_truth = false;
  std::optional<Spectra> spectra;
};

/// As scores.json (docs/predict.md). Collective.
void write_scores(const Communicator& comm, const std::filesystem::path& path,
                  const Scores& scores);

/// The main figures, for a person.
[[nodiscard]] std::string describe_scores(const Scores& scores);

}  // namespace hsde
