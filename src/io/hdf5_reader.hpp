#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/index.hpp"
#include "hsde/error.hpp"

namespace hsde {

/// Reads an HDF5 file from one rank, so that a damaged file cannot leave the ranks out of step.
/// Wrap its use in Communicator::together.
class Hdf5Reader {
 public:
  /// Whose the file is decides what a failure means.
  enum class Origin {
    user,  // bad input
    hsde,  // damage, or I/O; whatever is read whole is held against its checksum
  };

  Hdf5Reader(const std::filesystem::path& path, Origin origin);
  Hdf5Reader(Hdf5Reader&&) noexcept;
  ~Hdf5Reader();

  [[nodiscard]] static bool is_hdf5(const std::filesystem::path& path);

  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] bool is_text(const std::string& name) const;
  [[nodiscard]] std::vector<Index> shape(const std::string& name) const;
  [[nodiscard]] std::int64_t attribute(const std::string& name) const;

  /// All of a dataset, or some `rows` of it, converted to Item: double, int64_t or string.
  template <class Item>
  [[nodiscard]] std::vector<Item> read(const std::string& name,
                                       std::optional<Range> rows = {}) const;
  template <class Item>
  [[nodiscard]] Item scalar(const std::string& name) const {
    const std::vector<Item> items = read<Item>(name);
    if (items.size() != 1) fail(name + " is not a single value");
    return items[0];
  }
  void read_into(const std::string& name, Range rows, std::span<double> out) const;

  /// Fails unless `sum` is the dataset's checksum (io/checksum.hpp).
  void verify(const std::string& name, std::uint64_t sum) const;

  [[noreturn]] void fail(const std::string& cause) const;

 private:
  struct File;
  std::unique_ptr<File> file_;
};

}  // namespace hsde
