#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "io/atomic_file.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

/// The files of a run.
namespace run_file {
inline constexpr std::string_view summary = "summary.json";
inline constexpr std::string_view results = "results.h5";
inline constexpr std::string_view posterior = "posterior.csv";
inline constexpr std::string_view latent = "latent.csv";
inline constexpr std::string_view history = "history.csv";
inline constexpr std::string_view equations = "equations.txt";
inline constexpr std::string_view coefficients = "equations.csv";
inline constexpr std::string_view checkpoint = "checkpoint.h5";
inline constexpr std::string_view previous_checkpoint = "checkpoint.previous.h5";
}  // namespace run_file

/// A folder that this job holds, by a lock that dies with it. The root looks and acts for all, so
/// every call but `operator/` is collective.
class OutputFolder {
 public:
  /// Creates the folder if need be. Refuses one that another job holds.
  OutputFolder(const Communicator& comm, std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path operator/(std::string_view name) const {
    return path_ / name;
  }

  [[nodiscard]] bool has(std::string_view name) const;
  void remove(std::string_view name) const;

  [[nodiscard]] bool holds_run() const;
  /// Removes the files of a run, and nothing else.
  void remove_run() const;

 private:
  const Communicator* comm_;
  std::filesystem::path path_;
  std::optional<Descriptor> lock_;
};

}  // namespace hsde
