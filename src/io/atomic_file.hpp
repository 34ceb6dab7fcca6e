#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/index.hpp"

// Files are written under a temporary name and renamed when whole, so that a reader, or a job that
// resumes after a kill, finds the old file or the new one. Failures are Errors of kind io.

namespace hsde {

/// Throws for the failure in `errno`, with a remedy.
[[noreturn]] void fail_to_write(const std::filesystem::path& path);

void create_folder(const std::filesystem::path& folder);
void remove_file(const std::filesystem::path& path);
/// Renames, and waits until the new name is on disk.
void rename_file(const std::filesystem::path& from, const std::filesystem::path& to);
/// False also where the path cannot be looked at.
[[nodiscard]] bool file_exists(const std::filesystem::path& path);

/// An open POSIX file; negative if opening failed.
class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

/// A file on its way to `destination`. It is removed unless committed.
class PartialFile {
 public:
  explicit PartialFile(std::filesystem::path destination);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Fails now if the disk, a quota or a limit has no room for `bytes`.
  void check_room(Index bytes) const;
  void append(std::string_view text) const;
  /// If `backup` is given, the file that is replaced takes that name.
  void commit(const std::filesystem::path& backup = {}) const;

  /// Removes what killed jobs have left in `folder`.
  static void sweep(const std::filesystem::path& folder);

 private:
  std::filesystem::path destination_, path_;
  Descriptor file_;
};

void write_text_file(const std::filesystem::path& path, std::string_view text);

}  // namespace hsde
