#pragma once

#include "io/output_folder.hpp"
#include "plan/plan.hpp"

// The folder of a run, and those in it that are made from the run. All is collective.

namespace hsde {

/// The files of a run.
namespace run_file {
inline constexpr std::string_view summary = "summary.json";
inline constexpr std::string_view results = "results.h5";
inline constexpr std::string_view posterior = "posterior.csv";
inline constexpr std::string_view latent = "latent.csv";
inline constexpr std::string_view history = "history.csv";
inline constexpr std::string_view equations = "equations.txt";
inline constexpr std::string_view coefficients = "equations.csv";
inline constexpr std::string_view parameters = "parameters.csv";
inline constexpr std::string_view checkpoint = "checkpoint.h5";
inline constexpr std::string_view previous_checkpoint = "checkpoint.previous.h5";
}  // namespace run_file

inline const FileNames report_files{"report.html",         "series.png",   "channels.png",
                                    "parts.png",           "flow.png",     "skill.png",
                                    "autocorrelation.png", "spectrum.png", "residuals.png",
                                    "training.png",        "dynamics.png"};
/// The folder in a report's that has the numbers behind the pictures, and its files.
inline constexpr std::string_view report_numbers = "numbers";
inline const FileNames numbers_files{
    "contents.json", "flow.h5",      "residuals.h5", run_file::equations, run_file::coefficients,
    "forecast.h5",   "forecast.csv", "samples.h5",   "scores.json",       "analysis.json"};

/// The results that a run of `plan` writes.
[[nodiscard]] FileNames results_of(const Plan& plan);

[[nodiscard]] bool holds_run(const OutputFolder& folder);
/// Whether it holds a run that `infer` did not write.
[[nodiscard]] bool holds_fit(const OutputFolder& folder);

/// Removes hsde's files from the folders of `forecast`, `sample`, `evaluate`, `analyze`, `infer`
/// and `report`.
void remove_derived(const OutputFolder& folder);
/// Removes those, and the run.
void remove_run(const OutputFolder& folder);

}  // namespace hsde
