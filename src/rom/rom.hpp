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
  std::vector<Index> train;               // the first and last frame, counted from 0; empty for all
  std::optional<std::string> variable{};  // the array of the snapshots
};

/// Writes basis.h5 and coefficients.csv in the folder `out`, and returns a line on what they hold.
/// Each rank holds its share of the cells of every frame. Collective.
[[nodiscard]] std::string pod(const Communicator& comm, const std::filesystem::path& path,
                              const PodOptions& options, const std::filesystem::path& out,
                              const Notify& notify);

/// The flags of `hsde decode`.
struct DecodeOptions {
  std::filesystem::path basis;
  std::optional<std::string> trial;
  std::optional<Index> path;
};

/// Turns a forecast or samples of POD coefficients into fields.h5 and fields.xdmf, in the folder
/// `out`. Each rank holds its share of the cells. Collective.
void decode(const Communicator& comm, const std::filesystem::path& coefficients,
            const DecodeOptions& options, const std::filesystem::path& out, const Notify& notify);

}  // namespace hsde
