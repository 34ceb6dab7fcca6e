#pragma once

#include "inference/training.hpp"
#include "store/folder.hpp"
#include "store/stored_problem.hpp"

namespace hsde {

/// Writes results.h5 and the CSV files. Collective.
void write_results(const OutputFolder& folder, const Problem& problem, const Request& request,
                   const TrainingState& state, const Notify& notify);

/// Opens the results of the run `folder`, or says why there are none. Collective.
[[nodiscard]] StoredProblem open_results(const Communicator& comm,
                                         const std::filesystem::path& folder);

/// `run` is a run's folder, or this file itself.
[[nodiscard]] std::filesystem::path results_file(const std::filesystem::path& run);

}  // namespace hsde
