#include "io/atomic_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "base/fail.hpp"

namespace hsde {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view partial_prefix = ".hsde-partial-";

[[noreturn]] void fail_to_write(const fs::path& path, std::error_code error) {
  fail(Failure::io, "Cannot write {}: {}. Make room or grant access, or choose another --out.",
       path.string(), error.message());
}

// The name is new each time, so that no node of a network file system has anything cached under it.
fs::path partial_name(const fs::path& destination) {
  return destination.parent_path() /
         fmt::format("{}{:08x}", partial_prefix, std::random_device{}());
}

}  // namespace

void fail_to_write(const fs::path& path) {
  fail_to_write(path, {errno, std::generic_category()});
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail_to_write(folder, error);
}

void remove_file(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
  if (error) fail_to_write(path, error);
}

void rename_file(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error) fail_to_write(to, error);
  // Not every file system can sync a folder; the rename stands either way.
  const Descriptor folder(to.has_parent_path() ? to.parent_path() : ".", O_RDONLY);
  if (folder.get() >= 0) static_cast<void>(fsync(folder.get()));
}

bool file_exists(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

Descriptor::Descriptor(const fs::path& path, int flags)
    : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

PartialFile::PartialFile(fs::path destination)
    : destination_(std::move(destination)),
      path_(partial_name(destination_)),
      file_(path_, O_WRONLY | O_CREAT | O_EXCL) {
  if (file_.get() < 0) fail_to_write(destination_);
}

PartialFile::~PartialFile() {
  unlink(path_.c_str());
}

void PartialFile::check_room(Index bytes) const {
  if (fallocate(file_.get(), 0, 0, bytes) != 0 && errno != EOPNOTSUPP) fail_to_write(destination_);
  if (ftruncate(file_.get(), 0) != 0) fail_to_write(destination_);
}

void PartialFile::append(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t written = write(file_.get(), text.data(), text.size());
    if (written < 0 && errno != EINTR) fail_to_write(destination_);
    if (written > 0) text.remove_prefix(written);
  }
}

void PartialFile::commit(const fs::path& backup) const {
  if (fsync(file_.get()) != 0) fail_to_write(destination_);
  if (!backup.empty() && file_exists(destination_)) {
    // With a second link the destination exists at every moment. Some file systems have none.
    remove_file(backup);
    if (link(destination_.c_str(), backup.c_str()) != 0) rename_file(destination_, backup);
  }
  rename_file(path_, destination_);
}

void PartialFile::sweep(const fs::path& folder) {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().filename().string().starts_with(partial_prefix)) remove_file(entry.path());
  }
}

void write_text_file(const fs::path& path, std::string_view text) {
  const PartialFile file(path);
  file.append(text);
  file.commit();
}

}  // namespace hsde
