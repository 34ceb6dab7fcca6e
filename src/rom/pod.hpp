#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

/// The flags of `hsde pod`.
struct PodOptions {
  std::optional<Index> modes;
  std::optional<double> energy;
  std::vector<Index> train;  // the first and last frame, counted from 0; empty for all
};

/// Writes basis.h5 and coefficients.csv in the folder `out`, and returns a line on what they hold.
/// Each rank holds its share of the cells of every frame. Collective.
[[nodiscard]] std::string pod(const Communicator& comm, const std::filesystem::path& path,
                              const PodOptions& options, const std::filesystem::path& out,
                              const Notify& notify);

}  // namespace hsde
