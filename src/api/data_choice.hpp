#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "hsde/options.hpp"

namespace hsde {

class Dataset;
class StoredProblem;

/// --data, --set and --inputs, for a command that takes the run's own data unless it is given
/// others.
struct DataChoice {
  std::vector<std::filesystem::path> data;
  std::vector<std::string> settings;
  std::vector<std::filesystem::path> inputs{};  // later values of the known inputs

  [[nodiscard]] bool is_new() const { return !data.empty(); }
  /// How to read the data, and to find their posterior. Collective.
  [[nodiscard]] Options options(const StoredProblem& run) const;
  /// Collective.
  [[nodiscard]] Dataset read(const StoredProblem& run, const Notify& notify) const;
};

}  // namespace hsde
