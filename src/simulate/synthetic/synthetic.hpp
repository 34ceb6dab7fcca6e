#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/index.hpp"
#include "hsde/series.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

/// What is left empty takes the system's default.
struct SyntheticOptions {
  std::string system;
  std::optional<Index> trials;
  std::optional<Index> observations;  // a trial
  std::optional<double> duration;
  std::optional<double> noise;  // a standard deviation; of the logarithm for "predator_prey"
  std::optional<Index> dimension;
  std::optional<double> rotation;    // radians a unit of time; only for "ou_spiral"
  std::optional<bool> random_times;  // uniform in (0, duration], or evenly from 0 to duration
  std::int64_t seed = 0;
};

struct SyntheticTrials {
  Series series;              // `trials` holds the trials' numbers; rows are in order
  std::vector<double> truth;  // [N, D] `series.values` without the observation noise
};

/// A data set drawn from a known SDE. A trial depends only on the options and on its number, so the
/// trials can be shared among ranks in any way.
class SyntheticData {
 public:
  explicit SyntheticData(const SyntheticOptions& options);

  /// The names that `SyntheticOptions::system` may have.
  [[nodiscard]] static std::vector<std::string> systems();

  /// With everything filled in that applies to the system.
  [[nodiscard]] const SyntheticOptions& options() const { return options_; }
  [[nodiscard]] const std::vector<std::string>& channels() const { return channels_; }

  /// `trials` lies within [0, options().trials), and may be empty.
  [[nodiscard]] SyntheticTrials generate(Range trials) const;

 private:
  SyntheticOptions options_;
  std::vector<std::string> channels_;
};

/// Writes data.csv or data.h5, and truth.h5, in `folder`. Each rank draws its share of the trials.
/// Returns the data file's path. Collective.
std::filesystem::path write_data_files(const Communicator& comm, const SyntheticData& data,
                                       const std::filesystem::path& folder, bool as_hdf5);

}  // namespace hsde
