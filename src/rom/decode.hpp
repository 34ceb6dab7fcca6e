#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/fail.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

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
