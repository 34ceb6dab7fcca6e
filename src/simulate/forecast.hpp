#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "api/data_choice.hpp"
#include "base/fail.hpp"

namespace hsde {

/// The flags of `hsde forecast`, in the user's units.
struct ForecastOptions {
  std::optional<double> horizon, step;
  std::optional<std::string> from;  // a number, or a date
  std::vector<std::string> trials;  // their ids; empty for all
  bool covariance = true;           // whether to write /signal_covariance
  Index paths = 1000;
  std::int64_t seed = 0;
};

/// Writes forecast.csv and forecast.h5 in the folder `out`. Ranks share the trials to find their
/// states, and then the paths of each. Collective.
void forecast(const StoredProblem& run, const DataChoice& choice, const ForecastOptions& options,
              const std::filesystem::path& out, const Notify& notify);

}  // namespace hsde
