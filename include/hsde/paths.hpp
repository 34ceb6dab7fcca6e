#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hsde/options.hpp"

// What `forecast`, `sample` and `posterior` take and give: the flags and the datasets of the same
// names in docs/predict.md and docs/files.md. All is in the user's units, and row after row.

namespace hsde {

struct ForecastOptions {
  std::optional<double> horizon{}, step{};
  std::optional<std::string> from{};  ///< a number, or a date
  std::vector<std::string> trials{};  ///< their ids; empty for all
  bool covariance = true;             ///< whether to find `signal_covariance`
  std::int64_t paths = 1000;
  std::int64_t seed = 0;
  bool fixed_parameters = false;  ///< at their fitted values, and not drawn
};

/// R rows, one for each trial and time, of D channels.
struct Forecast {
  static constexpr std::array levels{0.05, 0.5, 0.95};

  std::vector<std::string> channels, trial_ids;
  bool dated = false;  ///< `time` counts days since 1970-01-01
  bool has_covariance = false;
  std::vector<std::int64_t> trial, diverged;     ///< [R]
  Numbers time;                                  ///< [R]
  Numbers mean;                                  ///< [R, D] of a new observation
  std::array<Numbers, levels.size()> quantiles;  ///< [R, D] at each of the levels
  Numbers signal_mean, signal_covariance;        ///< [R, D] and [R, D, D], without the noise
};

struct SampleOptions {
  std::int64_t paths = 16;
  std::optional<double> duration{}, step{};
  Numbers initial{};
  bool posterior = false;
  std::optional<std::string> trial{};
  std::int64_t seed = 0;
  bool fixed_parameters = false;  ///< at their fitted values, and not drawn
};

/// N paths of K states and D channels, at T times.
struct SamplePaths {
  std::vector<std::string> channels;
  std::int64_t states = 0;
  bool dated = false;
  Numbers time;            ///< [T]
  Numbers latent, signal;  ///< [N, T, K] and [N, T, D]
  std::int64_t diverged = 0;
};

/// The posterior at each distinct time of a fitted row, or of the start of an element.
struct PosteriorTable {
  std::vector<std::int64_t> trial;  ///< [T] an index into `FittedModel::trial_ids`
  Numbers time;                     ///< [T]
  Numbers state_mean, state_sd;     ///< [T, K]
  Numbers signal_mean, signal_sd;   ///< [T, D]
  bool dated = false;

  [[nodiscard]] std::int64_t rows() const { return std::ssize(time); }
};

}  // namespace hsde
