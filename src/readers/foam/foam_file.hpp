#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"

namespace hsde {

/// What the comments at the top of an OpenFOAM file say of its columns.
struct FoamHeader {
  /// Takes the comments that open `text`.
  explicit FoamHeader(std::string_view text);

  /// A name for each number after the time. `sizes` has the numbers in each scalar, vector or
  /// tensor of a row, and `field` is the name of the file.
  [[nodiscard]] std::vector<std::string> column_names(const std::vector<Index>& sizes,
                                                      const std::string& field) const;

  /// It could be a function object's: it ends in "Time ...", or lists probes.
  bool plausible = false;
  /// It could be nothing else: it is that of probes or forces, or has vectors below it.
  bool certain = false;
  std::string title;                // the first comment
  std::string legend;               // what follows "Time"
  std::vector<std::string> probes;  // such as "0 (0.5 0 0)"
  std::vector<std::string> found;   // those of them that are not marked as outside the mesh
};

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

/// Where the time steps back, the later rows win. Times that rounding has made equal are spread.
/// `field` names the columns of probes.
[[nodiscard]] FoamFile read_foam_file(const std::filesystem::path& path, const std::string& field,
                                      const std::optional<std::string>& encoding,
                                      const Notify& notify);

}  // namespace hsde
