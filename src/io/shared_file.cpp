#include "io/shared_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/fail.hpp"

namespace hsde {
namespace {

/// Linux's NFS client widens a write to its whole page, and so undoes what other nodes wrote there,
/// unless a part of the file is locked. Any part will do. Closing the file releases it.
void lock_byte(const Descriptor& file, Index offset) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  lock.l_start = offset;
  lock.l_len = 1;
  // Some parallel file systems have no locks, and need none.
  static_cast<void>(fcntl(file.get(), F_SETLK, &lock));
}

/// On failure, returns false with the cause in `errno`.
[[nodiscard]] bool write_stretch(const Descriptor& file, SharedFile::Stretch rest) {
  while (!rest.bytes.empty()) {
    const ssize_t written = pwrite(file.get(), rest.bytes.data(), rest.bytes.size(), rest.offset);
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) rest = {rest.offset + written, rest.bytes.subspan(written)};
  }
  return true;
}

}  // namespace

SharedFile::SharedFile(const Communicator& comm, std::filesystem::path destination, Index bytes)
    : comm_(&comm), destination_(std::move(destination)) {
  comm.on_root([&] {
    partial_.emplace(destination_).check_room(bytes);
    path_ = partial_->path();
  });
  comm.broadcast(path_);
}

void SharedFile::write(const std::vector<Stretch>& mine) const {
  comm_->together([&] {
    const Descriptor file(path_, O_WRONLY);
    if (file.get() < 0 && errno == ENOENT) {
      fail(
          Failure::io,
          "Cannot write {}: rank {} does not see its folder. Choose an --out that all nodes share.",
          destination_.string(), comm_->rank());
    }
    if (file.get() < 0) fail_to_write(destination_);
    if (mine.empty()) return;
    lock_byte(file, mine.front().offset);
    for (const Stretch& stretch : mine) {
      if (!write_stretch(file, stretch)) fail_to_write(destination_);
    }
    // A network file system may report a failed write only now.
    if (fsync(file.get()) != 0) fail_to_write(destination_);
  });
}

void SharedFile::commit(const std::filesystem::path& backup) const {
  comm_->on_root([&] { partial_->commit(backup); });
}

}  // namespace hsde
