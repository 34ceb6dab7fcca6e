#pragma once

#include <memory>
#include <optional>

#include "hsde/fit.hpp"
#include "inference/training.hpp"
#include "store/folder.hpp"
#include "store/stored_problem.hpp"

// Taking up what a folder holds. Both calls are collective, and refuse a request for another model,
// seed or data set than the folder's.

namespace hsde {

/// A Problem, and how far its training has come.
struct Work {
  explicit Work(std::unique_ptr<Problem> of) : problem(std::move(of)), state(*problem) {}

  std::unique_ptr<Problem> problem;
  TrainingState state;
};

/// The folder's fit, if it is finished and `request` asks for no more steps.
[[nodiscard]] std::optional<Fit> finished_fit(const OutputFolder& folder, const Dataset& data,
                                              const Request& request);

/// From the newest checkpoint that is whole; null if the folder has none.
[[nodiscard]] std::unique_ptr<Work> resume(const OutputFolder& folder, const Dataset& data,
                                           const Request& request, const Notify& notify);

}  // namespace hsde
