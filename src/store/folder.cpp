#include "store/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>

#include "base/fail.hpp"

namespace hsde {
namespace {

// A removal that is cut short must not leave an older checkpoint to be taken for the newest.
constexpr std::array run_files{
    run_file::summary, run_file::previous_checkpoint, run_file::checkpoint,
    run_file::results, run_file::posterior,           run_file::latent,
    run_file::history, run_file::equations,           run_file::coefficients};

/// False if another process keeps the lock. A job that was just killed gets a moment to die.
bool acquire(const Descriptor& file) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    // Any other error means a file system without locks, where there is nothing better to do.
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return false;
}

}  // namespace

OutputFolder::OutputFolder(const Communicator& comm, std::filesystem::path path)
    : comm_(&comm), path_(std::move(path)) {
  comm.on_root([&] {
    create_folder(path_);
    if (lock_.emplace(path_ / ".lock", O_RDWR | O_CREAT).get() < 0) fail_to_write(path_);
    if (!acquire(*lock_)) {
      refuse("Another job is using {}. Wait for it to end, or choose another --out.",
             path_.string());
    }
    PartialFile::sweep(path_);
  });
}

bool OutputFolder::has(std::string_view name) const {
  return comm_->any(comm_->is_root() && file_exists(path_ / name));
}

void OutputFolder::remove(std::string_view name) const {
  comm_->on_root([&] { remove_file(path_ / name); });
}

bool OutputFolder::holds_run() const {
  return std::any_of(run_files.begin(), run_files.end(), [&](auto name) { return has(name); });
}

void OutputFolder::remove_run() const {
  for (const std::string_view name : run_files) remove(name);
}

}  // namespace hsde
