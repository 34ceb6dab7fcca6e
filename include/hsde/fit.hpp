#pragma once

#include <mpi.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hsde/error.hpp"
#include "hsde/fitted_model.hpp"
#include "hsde/options.hpp"
#include "hsde/progress.hpp"
#include "hsde/series.hpp"
#include "hsde/summary.hpp"

namespace hsde {

struct RunOptions {
  /// What to do if `out` already holds a run.
  enum class Existing { refuse, replace, resume };

  std::filesystem::path out;  ///< the run's folder; if empty, nothing is written
  Existing existing = Existing::refuse;
  std::optional<double> max_seconds;  ///< stop, with a checkpoint, before this much wall time
  Callbacks callbacks;
};

struct Fit {
  Summary summary;
  /// The parameters in the user's units, under the names of docs/files.md, such as "drift.matrix".
  std::map<std::string, Array> model;
  std::string equations{};  ///< the text of equations.txt, if there are any
  FittedModel fitted{};     ///< to save, forecast, sample, infer and evaluate with
};

/// Learns a model from the files of `options.data`. Collective; every rank gets the result.
[[nodiscard]] Fit fit(MPI_Comm comm, const Options& options, const RunOptions& run = {});

/// The same, from the `series` that rank 0 passes.
[[nodiscard]] Fit fit(MPI_Comm comm, const Options& options, const Series& series,
                      const RunOptions& run = {});

/// Finds the posterior of new `data` under a `model`, which stays as it is. Collective.
[[nodiscard]] Fit infer(MPI_Comm comm, const FittedModel& model, const NewData& data,
                        const RunOptions& run = {});

/// Reads the data, and tells `callbacks.plan` and `callbacks.notice` what `fit` would. Collective.
void check(MPI_Comm comm, const Options& options, const Callbacks& callbacks);

}  // namespace hsde
