#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "hsde/summary.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

enum class Phase : std::uint8_t { compute, allreduce, ghosts, optimizer, io };

/// This rank's wall time by phase. Each phase is a PETSc log event too, for -log_view.
class Timers {
 public:
  Timers();

  template <class Work>
  void time(Phase phase, Work work) {
    const double start = begin(phase);
    work();
    end(phase, start);
  }

  /// Collective.
  [[nodiscard]] std::vector<PhaseTime> summarize(const Communicator& comm) const;

 private:
  static constexpr std::array<std::string_view, 5> names{"compute", "allreduce", "ghosts",
                                                         "optimizer", "io"};
  [[nodiscard]] double begin(Phase phase) const;
  void end(Phase phase, double start);

  std::array<int, names.size()> events_{};
  std::array<double, names.size()> seconds_{};
};

}  // namespace hsde
