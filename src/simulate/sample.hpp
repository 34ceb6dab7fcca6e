#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "hsde/options.hpp"

namespace hsde {

class StoredProblem;

/// The flags of `hsde sample`, in the user's units.
struct SampleOptions {
  Index paths = 16;
  std::optional<double> duration, step;
  Numbers initial;
  bool posterior = false;
  std::optional<std::string> trial;
  std::int64_t seed = 0;
  std::vector<std::filesystem::path> inputs{};
};

/// Writes samples.h5 in the folder `out`, and returns its path. Each rank draws its share of the
/// paths. Collective.
std::filesystem::path sample(const StoredProblem& run, const SampleOptions& options,
                             const std::filesystem::path& out, const Notify& notify);

}  // namespace hsde
