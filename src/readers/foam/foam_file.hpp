#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"

namespace hsde {

/// What one run of OpenFOAM wrote to one file: N rows of a time and D numbers.
struct FoamFile {
  /// Drops the rows from the time `restart` on, and returns how many they were.
  Index cut_at(double restart);

  std::string file;
  std::vector<std::string> probes;  // their numbers and positions
  std::vector<std::string> names;   // [D]; empty if there is no row
  std::vector<double> time;         // [N], strictly rising
  std::vector<double> values;       // [N, D]; NaN for N/A, and for a probe outside the mesh
  std::vector<Index> line;          // [N]
};

/// Where the time steps back, the later rows win. `field` names the columns of probes.
[[nodiscard]] FoamFile read_foam_file(const std::filesystem::path& path, const std::string& field,
                                      const Notify& notify);

}  // namespace hsde
