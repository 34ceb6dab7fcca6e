#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hsde/fit.hpp"
#include "inference/estimate.hpp"
#include "store/stored_problem.hpp"

// New data under a fitted model. Everything here is collective.

namespace hsde {

/// How to read `paths` as the run read its data, and to find their posterior; then `overrides`,
/// which may not touch the model.
[[nodiscard]] Options inference_options(const StoredProblem& run,
                                        const std::vector<std::filesystem::path>& paths,
                                        const std::vector<std::string>& overrides);

/// Reads the data of `options`, with the run's channels in the run's order.
[[nodiscard]] Dataset read_new_data(const StoredProblem& run, const Options& options,
                                    const Notify& notify);
/// The same, whatever their inputs and values.
[[nodiscard]] Dataset read_fitted_channels(const StoredProblem& run, const Options& options,
                                           const Notify& notify);

/// Finds the posterior of the data of `options`, and writes it as a run.
[[nodiscard]] Fit infer(const StoredProblem& run, const Options& options, RunOptions job_options);

struct Inference {
  Estimate nelbo;
  bool converged = true;  // false if the steps ran out
};

/// Finds the posterior of the fitted rows of `data`, and keeps only its nELBO.
[[nodiscard]] Inference infer_nelbo(const Dataset& data, const Options& options, const Model& model,
                                    const Notify& notify);

/// Lets the posterior follow a model that was changed after training. Collective.
void refit_posterior(Problem& problem);

}  // namespace hsde
