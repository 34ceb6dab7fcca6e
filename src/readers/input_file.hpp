#pragma once

#include <filesystem>

#include "base/fail.hpp"
#include "hsde/options.hpp"
#include "hsde/series.hpp"

namespace hsde {

/// A file of known inputs, as a series with times and inputs, but neither channels nor trials. It
/// follows `data.time` and `data.time_format` where they fit it.
[[nodiscard]] Series read_input_file(const std::filesystem::path& path, const DataOptions& data,
                                     const Notify& notify);

}  // namespace hsde
