#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "io/hdf5_axes.hpp"

namespace hsde {

using Shape = std::vector<Index>;

/// The entries of an array of `shape`; -1 if an Index cannot count them.
[[nodiscard]] Index count_entries(std::span<const Index> shape);

/// All that an HDF5 file holds but the values of its datasets.
struct Hdf5Layout {
  enum class Type { real, integer, text };
  struct Dataset {
    std::string name;
    Type type;
    Index item_bytes;
    Shape shape;
    std::uint64_t checksum;

    [[nodiscard]] Index bytes() const { return item_bytes * count_entries(shape); }
  };

  /// No less than the size of the file.
  [[nodiscard]] Index room() const;

  /// Creates the file, from one process, and returns the byte at which each dataset's values are to
  /// be written: row-major, as this machine holds them. Failures name the file `shown_as`. They are
  /// RankErrors, since HDF5 crashes as it ends if it has failed to close a file.
  [[nodiscard]] std::vector<Index> create(const std::filesystem::path& path,
                                          const std::string& shown_as) const;

  std::vector<std::pair<std::string, std::int64_t>> attributes;
  std::vector<Dataset> datasets;
  Labels labels;
};

}  // namespace hsde
