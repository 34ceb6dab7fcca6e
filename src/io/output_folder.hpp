#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/atomic_file.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

using Paths = std::vector<std::filesystem::path>;
using FileNames = std::vector<std::string_view>;

/// A folder in which a command replaces or removes only what hsde can tell that it wrote, and never
/// one of the command's inputs (docs/files.md, "Whose file it is"). The root looks and acts for
/// all, so every call but the accessors is collective.
class OutputFolder {
 public:
  /// Touches nothing. `inputs` are the files that the command reads.
  OutputFolder(const Communicator& comm, std::filesystem::path path, Paths inputs);

  [[nodiscard]] const Communicator& comm() const { return *comm_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path operator/(std::string_view name) const {
    return path_ / name;
  }
  [[nodiscard]] OutputFolder subfolder(std::string_view name) const {
    return {*comm_, path_ / name, inputs_};
  }

  [[nodiscard]] bool has(std::string_view name) const;
  /// Whether the file is there, and hsde's.
  [[nodiscard]] bool owns(std::string_view name) const;

  /// Refuses if one of `names` is an input, or is there and not hsde's, or if the folder cannot
  /// be made.
  void claim(const FileNames& names) const;
  /// Creates the folder, and holds it until this object or the job dies. Refuses one that another
  /// job holds.
  void lock();

  /// Claims `names`, lets the collective `work` write any of them, and records them as hsde's and
  /// as made from `origin`: the id of a fit or a basis. A kill at any moment leaves them hsde's.
  void write(const FileNames& names, const std::string& origin,
             const std::function<void()>& work) const;
  /// Removes, in order, those of `names` that are hsde's. Refuses first if one is an input.
  void remove(const FileNames& names) const;
  /// The same, and then the folder if nothing else is in it. Refuses one that a job holds.
  void clear(const FileNames& names) const;

 private:
  const Communicator* comm_;
  std::filesystem::path path_;
  Paths inputs_;
  std::optional<Descriptor> lock_;
};

/// The `origin` with which hsde wrote `file`; empty if it did not, or the file has changed since.
/// Not collective.
[[nodiscard]] std::string origin_of(const std::filesystem::path& file);

}  // namespace hsde
