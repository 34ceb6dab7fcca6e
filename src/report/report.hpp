#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hsde/fitted_model.hpp"
#include "inference/fitted.hpp"
#include "io/output_folder.hpp"

namespace hsde {

/// Writes the numbers that the pictures need (docs/report.md), for a model that was loaded. A part
/// that the model or the data do not allow is left out, and contents.json says why. Collective.
void compute_report(const Fitted& fitted, const ReportOptions& options, const OutputFolder& out);

/// Writes /visited [N, K], some of the posterior's means, and the /drift [M, K] with any /drift_sd
/// at /position [M, K], all in the user's units. With one or two states the positions are a square
/// grid about the visited states, whose last axis runs fastest; with more, they are those states.
/// Inputs are at their means. Collective.
void write_flow(const Communicator& comm, const Fitted& fitted, const std::filesystem::path& path);

/// Predicts each of the data's first `most_rows` from the rows before it. Writes their /trial and
/// /time, the prediction's /median, and /level [rows, D]: the fraction of the prediction that lies
/// below the value, or NaN where that is missing. Under the model, whatever its likelihood, levels
/// are uniform and independent from row to row. Ranks share the trials. Collective.
void write_residuals(const Model& model, const Dataset& data, Index most_rows,
                     const std::filesystem::path& path);

}  // namespace hsde
