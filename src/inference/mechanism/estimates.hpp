#pragma once

#include "base/fail.hpp"
#include "hsde/paths.hpp"
#include "model/model.hpp"

// The parameters of a fitted Mechanism, with their 95% intervals.

namespace hsde {

inline constexpr std::string_view estimates_header = "name,trial,estimate,low,high";

/// The lines of parameters.csv for what all trials share.
[[nodiscard]] std::string shared_estimate_lines(const Model& model);
/// And those for the trials of `table`.
[[nodiscard]] std::string trial_estimate_lines(const Model& model, const PosteriorTable& table,
                                               const std::vector<std::string>& trial_ids);

/// The `equations` as they were given, and a table of the shared estimates.
[[nodiscard]] std::string describe_estimates(const Model& model, std::string_view equations);

/// Names the parameters that the data leave open.
void review_estimates(const Model& model, const Notify& notify);

}  // namespace hsde
