#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hsde/options.hpp"

namespace hsde {

/// Seconds that this job spent in one phase: the mean over the ranks, and the most.
struct PhaseTime {
  std::string name;
  double mean = 0;
  double max = 0;
};

/// A model that was compared with others. A lower score is better, among those of one measure.
struct Candidate {
  std::string name;
  std::int64_t states = 0;
  double score = 0;
  bool held_out = false;  ///< the score is the CRPS on held-out rows, not the penalised -log p(y)
};

/// The members are the keys of summary.json (docs/files.md).
struct Summary {
  bool finished = false;          ///< if not, the run was stopped and can be resumed
  std::optional<bool> converged;  ///< not judged when Adam is given its steps
  std::int64_t steps = 0;
  std::int64_t skipped_steps = 0;
  int ranks = 0;
  std::int64_t trials = 0;
  std::vector<std::string> channels;
  std::int64_t observations = 0;
  double seconds = 0;
  double ms_per_step = 0;
  std::int64_t samples_per_step = 0;
  Numbers noise, diffusion;
  double nelbo = 0;
  double nelbo_se = 0;
  std::vector<PhaseTime> timing;
  std::string model{};  ///< in plain words
  std::vector<Candidate> candidates{};
};

/// The text of summary.json, but for its `fit`.
[[nodiscard]] std::string json_text(const Summary& summary);

struct Array {
  std::vector<std::int64_t> shape;
  Numbers values;  ///< row after row
};

}  // namespace hsde
