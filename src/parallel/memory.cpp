#include "parallel/memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>

namespace hsde {
namespace {

/// A rank's part of the node's memory, which a control group may limit, as under SLURM; or
/// what `ulimit -v` and `ulimit -d` leave, beside what MPI and the libraries have mapped.
double rank_memory(const Communicator& comm) {
  double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (std::filesystem::path group = line.substr(line.rfind(':') + 1);;
         group = group.parent_path()) {
      for (const std::string& file :
           {"/sys/fs/cgroup" + group.string() + "/memory.max",
            "/sys/fs/cgroup/memory" + group.string() + "/memory.limit_in_bytes"}) {
        if (double limit = 0; std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
      }
      if (!group.has_relative_path()) break;
    }
  }
  bytes /= comm.ranks_on_node();
  std::array<double, 6> pages{};  // all are first, and those of data last
  std::ifstream usage("/proc/self/statm");
  for (double& count : pages) usage >> count;
  for (const auto& [resource, used] :
       {std::pair{RLIMIT_AS, pages.front()}, {RLIMIT_DATA, pages.back()}}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
      bytes = std::clamp(
          static_cast<double>(limit.rlim_cur) - used * static_cast<double>(sysconf(_SC_PAGESIZE)),
          0.0, bytes);
    }
  }
  return bytes;
}

}  // namespace

bool fits_in_memory(const Communicator& comm, double bytes) {
  return !comm.any(bytes > rank_memory(comm));
}

void check_memory(const Communicator& comm, double bytes, std::string_view task,
                  std::string_view remedy) {
  const double available = rank_memory(comm);
  comm.together([&] {
    if (bytes <= available) return;
    refuse("{} needs about {} of memory a rank, and a rank has {}. {}", task, format_bytes(bytes),
           format_bytes(available), remedy);
  });
}

std::string format_bytes(double bytes) {
  return bytes < 0x1p30 ? fmt::format("{:.0f} MiB", std::ceil(bytes / 0x1p20))
                        : fmt::format("{:.1f} GiB", bytes / 0x1p30);
}

}  // namespace hsde
