#pragma once

#include <filesystem>
#include <string>

// Runs the report's Python code (python/hsde/drawing) in a child process. For one rank to call.

namespace hsde::cli {

/// Refuses if Python, or a module that the report needs, is missing.
void check_drawing();

/// Writes report.html and its pictures in `out`, and returns the warnings as text.
[[nodiscard]] std::string draw_report(const std::filesystem::path& results,
                                      const std::filesystem::path& numbers,
                                      const std::filesystem::path& out);

}  // namespace hsde::cli
