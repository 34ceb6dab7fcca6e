#pragma once

#include "hsde/paths.hpp"
#include "io/output_folder.hpp"
#include "store/record.hpp"

// A Fitted to and from a run's folder (docs/files.md). Everything here is collective.

namespace hsde {

/// Writes all but summary.json, which comes last.
void write_results(const OutputFolder& folder, const Fitted& fitted, const Notify& notify);
void write_equations(const OutputFolder& folder, const Fitted& fitted);
void write_summary(const OutputFolder& folder, const Fitted& fitted);

/// `path` is that of the `stored` results.h5.
[[nodiscard]] Fitted read_results(const StoredRun& stored, const std::filesystem::path& path);
[[nodiscard]] Summary read_summary(const Communicator& comm, const std::filesystem::path& path);

}  // namespace hsde
