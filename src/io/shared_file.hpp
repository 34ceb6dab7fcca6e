#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/atomic_file.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

/// A PartialFile of which each rank writes stretches of its own. All but `path` are collective, and
/// fail on all ranks or on none.
class SharedFile {
 public:
  struct Stretch {
    Index offset;
    std::span<const std::byte> bytes;
  };

  /// Fails unless there is room for `bytes`.
  SharedFile(const Communicator& comm, std::filesystem::path destination, Index bytes);

  /// The temporary name.
  [[nodiscard]] const std::string& path() const { return path_; }

  /// Returns when every rank's stretches are on disk.
  void write(const std::vector<Stretch>& mine) const;
  /// If `backup` is given, the file that is replaced takes that name.
  void commit(const std::filesystem::path& backup) const;

 private:
  const Communicator* comm_;
  std::filesystem::path destination_;
  std::string path_;
  std::optional<PartialFile> partial_;  // on the root
};

}  // namespace hsde
