#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace hsde {

/// The most text that one data set may have. It lets 32 bits address every cell.
inline constexpr std::uintmax_t max_text_bytes = std::uintmax_t{2} << 30;

/// Refuses, before anything is read, paths that are not files or that exceed the limit together.
void check_text_files(const std::vector<std::filesystem::path>& paths);

/// No more than the first `most` bytes of a file, without a byte-order mark.
[[nodiscard]] std::string read_start_of(const std::filesystem::path& path, std::uintmax_t most);

/// The contents of a file, without a byte-order mark. Refuses what is not 8-bit text.
[[nodiscard]] std::string read_text_file(const std::filesystem::path& path);

/// Removes the first line of `text`, which may end in LF, CR LF or CR, and returns it.
std::string_view take_line(std::string_view& text);

}  // namespace hsde
