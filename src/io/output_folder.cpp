#include "io/output_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <thread>

#include "io/checksum.hpp"
#include "io/file_marks.hpp"
#include "io/json_output.hpp"

namespace hsde {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view ledger_name = ".hsde-files", lock_name = ".lock";

/// Of the name itself, and not of what a link points to.
fs::file_type type_of(const fs::path& path) {
  std::error_code error;
  return fs::symlink_status(path, error).type();
}

/// The size, and a checksum of at most 64 MB: all the blocks, or some spread from first to last.
Json stamp_of(const fs::path& file) {
  constexpr Index block = 1 << 16, most_blocks = 1 << 10;
  std::ifstream stream(file, std::ios::ate);
  const Index size = stream.tellg(), blocks = (size + block - 1) / block;
  std::vector<char> bytes(block);
  std::uint64_t sum = 0;
  for (Index n = 0; n < std::min(blocks, most_blocks); ++n) {
    const Index at = block * (blocks > most_blocks ? n * (blocks - 1) / (most_blocks - 1) : n);
    const Index count = stream.seekg(at).read(bytes.data(), block).gcount();
    sum += checksum(std::as_bytes(std::span(bytes).first(count)), at / 8);
  }
  return {{"size", size}, {"checksum", fmt::format("{:016x}", sum)}};
}

/// For each name: {"stamp", "origin"}, and "writing" while it may be replaced. That of a checkpoint
/// or of results is empty. Null if there is no ledger, or it is damaged.
Json read_ledger(const fs::path& folder) {
  Json ledger = Json::parse(std::ifstream(folder / ledger_name), nullptr, false);
  return ledger.is_object() && std::ranges::all_of(ledger, &Json::is_object) ? ledger : Json();
}

/// Without a ledger, the one that the folder's contents imply.
Json ledger_of(const fs::path& folder) {
  if (Json ledger = read_ledger(folder); !ledger.is_null()) return ledger;
  Json ledger = Json::object();
  for (const std::string& name : recognise_files(folder)) {
    ledger[name] = is_run_store(name) ? Json::object() : Json{{"stamp", stamp_of(folder / name)}};
  }
  return ledger;
}

bool is_ours(const Json& ledger, const fs::path& file) {
  if (type_of(file) != fs::file_type::regular) return false;
  const auto entry = ledger.find(file.filename().string());
  if (is_run_store(file)) return has_marks(file) || (entry != ledger.end() && is_wreck(file));
  if (entry == ledger.end()) return false;
  Json then = entry->value("stamp", Json()), now = stamp_of(file);
  return now == then || (entry->contains("writing") && has_marks(file)) ||
         (then.is_object() && now["size"] <= then["size"] && is_wreck(file));
}

/// Lets `change` edit the ledger, while other commands wait their turn.
void update_ledger(const fs::path& folder, const std::function<void(Json&)>& change) {
  const fs::path path = folder / ledger_name;
  std::optional<Descriptor> held;
  // The ledger is replaced whole, so a lock counts only on the file that still has its name. On a
  // file system without locks there is nothing better to do than to go on.
  for (struct stat locked{}, named{};
       flock(held.emplace(path, O_RDWR | O_CREAT).get(), LOCK_EX) == 0;) {
    if (fstat(held->get(), &locked) == 0 && stat(path.c_str(), &named) == 0 &&
        locked.st_ino == named.st_ino) {
      break;
    }
  }
  Json ledger = ledger_of(folder);
  change(ledger);
  if (ledger != read_ledger(folder)) write_text_file(path, ledger.dump(2) + '\n');
}

/// A job that was just killed gets a moment to die.
void hold(const Descriptor& lock, const fs::path& folder) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    // Any other error means a file system without locks.
    if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  refuse("Another job is using {}. Wait for it to end, or choose another --out.", folder.string());
}

void spare_inputs(const Paths& inputs, const fs::path& file) {
  for (const fs::path& input : inputs) {
    if (std::error_code error; fs::equivalent(input, file, error)) {
      refuse("{} is an input of this command, and would be lost. Move it, or choose another --out.",
             file.string());
    }
  }
}

bool may_be_made(const fs::path& folder) {
  std::error_code error;
  fs::path nearest = fs::absolute(folder, error);
  while (type_of(nearest) == fs::file_type::not_found && nearest.has_relative_path()) {
    nearest = nearest.parent_path();
  }
  return fs::is_directory(nearest, error) && access(nearest.c_str(), W_OK | X_OK) == 0;
}

/// Removes `files` of one folder. The ledger comes first, for they vouch for each other without it.
void remove_listed(const Paths& files) {
  if (files.empty()) return;
  update_ledger(files[0].parent_path(), [](Json&) {});
  for (const fs::path& file : files) remove_file(file);
}

}  // namespace

OutputFolder::OutputFolder(const Communicator& comm, fs::path path, Paths inputs)
    : comm_(&comm), path_(std::move(path)), inputs_(std::move(inputs)) {}

bool OutputFolder::has(std::string_view name) const {
  return comm_->any(comm_->is_root() && file_exists(path_ / name));
}

bool OutputFolder::owns(std::string_view name) const {
  bool ours = false;
  comm_->on_root([&] { ours = is_ours(ledger_of(path_), path_ / name); });
  return comm_->any(ours);
}

void OutputFolder::claim(const FileNames& names) const {
  comm_->on_root([&] {
    const Json ledger = ledger_of(path_);
    for (const std::string_view name : names) {
      const fs::path file = path_ / name;
      spare_inputs(inputs_, file);
      if (std::error_code error; !exists(fs::symlink_status(file, error))) continue;
      if (is_ours(ledger, file)) continue;
      refuse("{} is in the way: {}. Move it, or choose another --out.", file.string(),
             ledger.contains(name) ? "it is not as hsde wrote it" : "hsde did not write it");
    }
    if (!may_be_made(path_)) create_folder(path_);  // for its error, before any work is done
  });
}

void OutputFolder::lock() {
  comm_->on_root([&] {
    create_folder(path_);
    if (lock_.emplace(path_ / lock_name, O_RDWR | O_CREAT).get() < 0) fail_to_write(path_);
    hold(*lock_, path_);
    PartialFile::sweep(path_);
  });
}

void OutputFolder::write(const FileNames& names, const std::string& origin,
                         const std::function<void()>& work) const {
  const auto mark = [&](Json& ledger) {
    for (const std::string_view name : names) {
      if (!ledger.contains(name)) ledger[name] = Json::object();
      if (!is_run_store(name)) ledger[name]["writing"] = true;
    }
  };
  bool done = false;
  const auto settle = [&](Json& ledger) {
    for (const std::string_view name : names) {
      if (is_run_store(name)) continue;
      const Json stamp = stamp_of(path_ / name);
      if (done || ledger[name]["stamp"] != stamp)
        ledger[name] = {{"stamp", stamp}, {"origin", origin}};
      ledger[name].erase("writing");
      if (type_of(path_ / name) != fs::file_type::regular) ledger.erase(name);
    }
  };
  claim(names);
  comm_->on_root([&] {
    create_folder(path_);
    update_ledger(path_, mark);
  });
  try {
    work();
  } catch (...) {
    // The ranks may be out of step, so the root acts alone. If it fails too, the marks will do.
    try {
      if (comm_->is_root()) update_ledger(path_, settle);
    } catch (const Error&) {
    }
    throw;
  }
  done = true;
  comm_->on_root([&] { update_ledger(path_, settle); });
}

void OutputFolder::remove(const FileNames& names) const {
  comm_->on_root([&] {
    const Json ledger = ledger_of(path_);
    Paths files;
    for (const std::string_view name : names) {
      if (is_ours(ledger, path_ / name)) spare_inputs(inputs_, files.emplace_back(path_ / name));
    }
    remove_listed(files);
  });
}

void OutputFolder::clear(const FileNames& names) const {
  if (!comm_->any(comm_->is_root() && type_of(path_) == fs::file_type::directory)) return;
  comm_->on_root([&] { hold(Descriptor(path_ / lock_name, O_RDWR), path_); });
  remove(names);
  comm_->on_root([&] {
    std::error_code error;
    // Beside a user's files the ledger stays: it says that an edited output is no longer hsde's.
    const auto is_spent = [&](const fs::path& file) {
      return file.filename() == ledger_name ||
             (file.filename() == lock_name && fs::is_empty(file, error));
    };
    if (!std::ranges::all_of(fs::directory_iterator(path_, error), is_spent)) return;
    for (const auto name : {ledger_name, lock_name}) remove_file(path_ / name);
    static_cast<void>(rmdir(path_.c_str()));  // an empty folder misleads no one
  });
}

std::string origin_of(const fs::path& file) {
  std::error_code error;
  const fs::path target = fs::canonical(file, error);
  if (error) return "";
  Json entry = read_ledger(target.parent_path())[target.filename().string()];
  return entry["origin"].is_string() && entry["stamp"] == stamp_of(target) ? entry["origin"] : "";
}

}  // namespace hsde
