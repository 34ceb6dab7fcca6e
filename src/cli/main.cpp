#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <new>
#include <system_error>
#include <thread>

#include "cli/commands.hpp"
#include "hsde/runtime.hpp"
#include "io/hdf5_handle.hpp"
#include "parallel/petsc.hpp"

namespace hsde::cli {
namespace {

// A handler can reach nothing but a global.
std::atomic<bool> signalled{false};  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

/// From now on, SIGUSR1, SIGTERM and the first SIGINT only ask for a stop.
void catch_stop_signals() {
  for (const int number : {SIGUSR1, SIGTERM, SIGINT}) {
    struct sigaction action {};
    action.sa_handler = [](int) { signalled = true; };
    action.sa_flags = static_cast<int>(SA_RESTART | (number == SIGINT ? SA_RESETHAND : 0));
    if (sigaction(number, &action, nullptr) != 0)
      throw std::system_error(errno, std::generic_category());
  }
}

/// For a failure that the other ranks have not seen: they would wait for this one for good.
[[noreturn]] void abort_job(Failure failure, const std::string& message) {
  using namespace std::chrono_literals;
  int rank = 0;
  int ranks = 1;
  if (int started = 0; MPI_Initialized(&started) == MPI_SUCCESS && started != 0) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  }
  // The root has often met the same failure, and then ends the job with the only message.
  if (rank > 0) std::this_thread::sleep_for(5s);
  Console(true).error(rank > 0 ? fmt::format("Rank {}: {}", rank, message) : message);
  if (ranks > 1) {
    std::this_thread::sleep_for(100ms);  // for the launcher to pass the message on
    MPI_Abort(MPI_COMM_WORLD, static_cast<int>(failure));
  }
  std::_Exit(static_cast<int>(failure));
}

/// If srun and MPI do not understand each other, each task runs alone, and all write one folder.
void check_launch(const Communicator& comm) {
  const auto number = [](const char* name) {
    const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
    return value != nullptr ? std::strtol(value, nullptr, 10) : 0;
  };
  // mpirun starts its daemons as a step, and a terminal's step runs only one task's commands.
  const bool by_srun =
      number("OMPI_COMM_WORLD_SIZE") + number("MPI_LOCALNRANKS") + number("SLURM_PTY_PORT") == 0;
  const auto tasks = number("SLURM_STEP_NUM_TASKS");
  if (!by_srun || tasks <= 1 || comm.size() > 1) return;
  refuse(
      "srun started {} tasks, but MPI sees only this one. Give srun the --mpi that suits your MPI "
      "(`srun --mpi=list`; HSDE_SRUN_MPI in jobs/site.sh). To run them apart on purpose, unset "
      "SLURM_STEP_NUM_TASKS.",
      tasks);
}

int run(const std::vector<std::string>& words) {
  const Communicator comm(MPI_COMM_WORLD);
  Console console(comm.is_root());
  try {
    check_launch(comm);
    return execute(parse_arguments(words), comm, console);
  } catch (const RankError& error) {
    abort_job(error.failure(), error.what());
  } catch (const Error& error) {
    console.error(error.what());
    return static_cast<int>(error.failure());
  } catch (const std::bad_alloc&) {
    abort_job(Failure::input, "Out of memory. Use more nodes, or a smaller problem.");
  } catch (const std::exception& error) {
    abort_job(Failure::io, error.what());
  }
}

}  // namespace

bool stop_was_signalled() {
  return signalled;
}

}  // namespace hsde::cli

int main(int count, char** arguments) {
  try {
    const std::vector<std::string> words(arguments + 1, arguments + count);
    // A scheduler may signal while MPI is still starting.
    if (count > 1 && (words[0] == "fit" || words[0] == "infer")) hsde::cli::catch_stop_signals();
    // A file past `ulimit -f`, or a closed pipe, is then a failed write and not a death.
    for (const int number : {SIGXFSZ, SIGPIPE}) static_cast<void>(std::signal(number, SIG_IGN));

    const auto dashes = std::find(words.begin(), words.end(), "--");
    int code = 0;
    {
      const hsde::Runtime runtime(MPI_COMM_WORLD,
                                  {dashes + (dashes != words.end() ? 1 : 0), words.end()});
      hsde::silence_hdf5();
      code = hsde::cli::run({words.begin(), dashes});
    }
    hsde::check_petsc_ended();
    return code;
  } catch (const hsde::Error& error) {
    hsde::cli::abort_job(error.failure(), error.what());
  } catch (const std::exception& error) {
    hsde::cli::abort_job(hsde::Failure::input, error.what());
  }
}
