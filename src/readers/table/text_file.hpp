#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "hsde/options.hpp"

namespace hsde {

/// The most text that one data set may have. It lets 32 bits address every cell.
inline constexpr std::uintmax_t max_text_bytes = std::uintmax_t{2} << 30;

[[nodiscard]] inline bool is_in_memory(const std::filesystem::path& path, const Texts& texts) {
  return texts && texts->contains(path);
}

/// Refuses, before anything is read, paths that are not files or that exceed the limit together.
void check_text_files(const std::vector<std::filesystem::path>& paths, const Texts& texts = {});

/// No more than `most` bytes of a file, from the byte `first` on.
[[nodiscard]] std::string read_bytes(const std::filesystem::path& path, std::uintmax_t most,
                                     std::uintmax_t first = 0);

/// `bytes` in UTF-8, without a byte-order mark. Refuses what is not text in the `encoding`.
[[nodiscard]] std::string decode_text(std::string bytes, const std::optional<std::string>& encoding,
                                      const std::string& file);

[[nodiscard]] std::string read_text_file(const std::filesystem::path& path,
                                         const std::optional<std::string>& encoding,
                                         const Texts& texts = {});

/// Removes the first line of `text`, which may end in LF, CR LF or CR, and returns it.
std::string_view take_line(std::string_view& text);

}  // namespace hsde
