#pragma once

#include <filesystem>
#include <string>
#include <vector>

// What a file's name and contents say of its author, where no ledger does (io/output_folder.hpp).
// Nothing here communicates.

namespace hsde {

/// Whether this is the name of a checkpoint or of results, which a ledger need not checksum.
[[nodiscard]] bool is_run_store(const std::filesystem::path& file);
/// Whether the file has the datasets, or the first bytes, that hsde writes under its name.
[[nodiscard]] bool has_marks(const std::filesystem::path& file);
/// Whether it is what a failing disk leaves of a checkpoint, of results or of a summary.
[[nodiscard]] bool is_wreck(const std::filesystem::path& file);
/// The names of hsde's files in a folder, as far as their contents and their companions tell.
[[nodiscard]] std::vector<std::string> recognise_files(const std::filesystem::path& folder);

}  // namespace hsde
