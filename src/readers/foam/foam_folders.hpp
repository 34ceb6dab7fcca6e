#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/fail.hpp"

// OpenFOAM writes postProcessing/NAME/START/FIELD, with a new START each time that it is restarted.

namespace hsde {

/// The files of one trial.
struct FoamOutput {
  std::filesystem::path name;                                        // NAME, or the lone file
  std::map<std::string, std::vector<std::filesystem::path>> fields;  // each with its runs in order
};

/// Whether `path` is a folder, has * for its folder, or is a file that only OpenFOAM would write.
[[nodiscard]] bool is_foam_output(const std::filesystem::path& path);

/// Each path is NAME, NAME/*/FIELD or a file. Those that share NAME make one trial.
[[nodiscard]] std::vector<FoamOutput> find_foam_output(
    const std::vector<std::filesystem::path>& paths, const Notify& notify);

}  // namespace hsde
