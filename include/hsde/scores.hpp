#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hsde/options.hpp"
#include "hsde/series.hpp"

// What `evaluate` takes and gives. docs/predict.md explains each flag and figure.

namespace hsde {

/// Which scores to compute.
struct ScoreParts {
  bool nelbo = true, filter = true, forecast = true, spectra = true;
};

struct EvaluateOptions {
  std::filesystem::path truth{};
  std::optional<Series> true_values{};  ///< the same in memory; as `NewData::series`
  std::vector<std::string> origins{};   ///< each "ROW" or "FIRST:LAST:EVERY"
  std::optional<std::int64_t> leads{}, particles{};
  std::int64_t paths = 256;
  ScoreParts parts{};
  std::int64_t seed = 0;
  bool fixed_parameters = false;  ///< at their fitted values, and not drawn
};

/// With its Monte Carlo standard error.
struct Estimate {
  double value = 0;
  double se = 0;
};

/// -log p(held-out rows | fitted rows), summed over trials, in nats.
struct LogEvidence {
  Estimate nll;             ///< by the particle filters, with the Monte Carlo error
  double gaussian_nll = 0;  ///< by the Gaussian filter
  double data_se = 0;       ///< of either, had other rows been drawn; NaN for a single row
  std::int64_t values = 0;  ///< observed in the held-out rows
  std::int64_t filters = 0, particles = 0;
  double mean_ess = 0, least_ess = 0;  ///< of a filter's particles, at a row
};

/// A score over all leads, and at each.
struct ByLead {
  double all = 0;
  Numbers by_lead;
};

/// Of the transformed data, in the user's units.
struct MethodScores {
  std::string name;
  ByLead squared_error, crps;  ///< summed over channels
  ByLead coverage;             ///< of the central 90%
};

struct RollingScores {
  Numbers counts, lead_times;         ///< at each lead: the forecasts, and their mean time ahead
  std::int64_t diverged = 0;          ///< paths, of all origins
  std::vector<MethodScores> methods;  ///< the model, then the baselines
};

/// Of each transformed channel, in the user's units.
struct SecondMoments {
  NumberRows autocorrelation;  ///< [D, lags]; NaN at a lag that no two rows have
  NumberRows spectrum;         ///< [D, frequencies]; one-sided, so its integral is the variance
};

struct Spectra {
  Numbers lags, frequencies;  ///< empty if the trials are too short
  SecondMoments data, model;
  std::int64_t paths = 0, diverged = 0;  ///< of all trials
};

/// A part that was skipped is empty.
struct Scores {
  enum class Source { data, holdout, training };

  Source source = Source::data;
  std::vector<std::string> channels;
  std::int64_t trials = 0, rows = 0;
  std::optional<Estimate> nelbo;
  bool converged = true;  ///< the inference behind `nelbo`
  std::optional<LogEvidence> evidence;
  std::optional<RollingScores> forecast;
  std::int64_t paths = 0;  ///< from each origin
  bool against_truth = false;
  std::optional<Spectra> spectra;
};

/// The main figures, as a table for a person.
[[nodiscard]] std::string describe(const Scores& scores);
/// The text of scores.json, but for its `fit`.
[[nodiscard]] std::string json_text(const Scores& scores);

}  // namespace hsde
