#pragma once

#include <filesystem>

#include "hsde/fit.hpp"
#include "inference/estimate.hpp"
#include "inference/training.hpp"

namespace hsde {

/// Collective.
[[nodiscard]] Summary summarize(const Training& training, bool finished, const Estimate& nelbo);

[[nodiscard]] Fit make_fit(Summary summary, const Model& model);

/// As JSON. Both are collective.
void write_summary(const Communicator& comm, const std::filesystem::path& path, Summary summary);
[[nodiscard]] Summary read_summary(const Communicator& comm, const std::filesystem::path& path);

}  // namespace hsde
