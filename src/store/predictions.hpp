#pragma once

#include "hsde/dynamics.hpp"
#include "hsde/paths.hpp"
#include "hsde/scores.hpp"
#include "inference/fitted.hpp"
#include "io/output_folder.hpp"

// The files of `forecast`, `sample`, `evaluate` and `analyze` (docs/predict.md). Each rank passes
// its own rows or paths. All is collective.

namespace hsde {

inline const FileNames forecast_files{"forecast.h5", "forecast.csv"};
inline const FileNames samples_files{"samples.h5"};
inline const FileNames scores_files{"scores.json"};
inline const FileNames analysis_files{"analysis.json"};

void write_forecast(const OutputFolder& folder, const Fitted& fitted, const Forecast& forecast);
void write_samples(const OutputFolder& folder, const Fitted& fitted, const SamplePaths& paths);
void write_scores(const OutputFolder& folder, const Fitted& fitted, const Scores& scores);
void write_analysis(const OutputFolder& folder, const Fitted& fitted, const Analysis& analysis);

/// As the program prints it. Not collective.
[[nodiscard]] std::string describe(const Analysis& analysis);

}  // namespace hsde
