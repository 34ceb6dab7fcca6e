#pragma once

#include "rom/field_file.hpp"

namespace hsde {

/// A basis.h5, as far as a model's channels use it. Nothing here communicates.
struct Basis {
  /// The `channels` have the names that pod gave them. Any after the last of those are probes.
  Basis(const std::filesystem::path& path, const std::vector<std::string>& channels);

  struct Cells {
    Matrix modes;     // [used, cells]
    Vector mean;      // NaN where masked
    Vector left_out;  // the variance that those modes do not hold; zero if the file does not tell
  };
  [[nodiscard]] Cells read(Range cells) const;

  FieldFile file;
  std::string id;  // empty if it has none
  Shape field;
  Index modes = 0;
  std::vector<Index> used;  // the mode of each channel, from 0
};

}  // namespace hsde
