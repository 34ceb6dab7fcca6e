#include "readers/table/text_file.hpp"

#include <algorithm>
#include <fstream>

#include "base/fail.hpp"

namespace hsde {
namespace {

std::uintmax_t size_of(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    refuse("{} is a folder. Name the data files in it.", path.string());
  }
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) refuse("Cannot read {}: {}. Name a regular file.", path.string(), error.message());
  return size;
}

}  // namespace

void check_text_files(const std::vector<std::filesystem::path>& paths) {
  if (paths.empty()) refuse("data.path is empty. Name a data file.");
  std::uintmax_t total = 0;
  for (const auto& path : paths) {
    total += size_of(path);
    if (total > max_text_bytes) {
      refuse("{} takes the data beyond the limit of {} GiB of text. Convert them to HDF5.",
             path.string(), max_text_bytes >> 30);
    }
  }
}

std::string read_start_of(const std::filesystem::path& path, std::uintmax_t most) {
  std::string text(std::min(size_of(path), most), '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file) refuse("Cannot open {}. Check its permissions.", path.string());
  if (!file.read(text.data(), std::ssize(text))) {
    fail(Failure::io, "Reading {} failed after {} bytes.", path.string(), file.gcount());
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

std::string read_text_file(const std::filesystem::path& path) {
  std::string text = read_start_of(path, max_text_bytes);
  if (text.find('\0') != std::string::npos) {
    refuse(
        "{} is binary or UTF-16, not plain text. Save it as CSV in UTF-8, or as an HDF5 series "
        "(docs/data.md has recipes for MATLAB and NumPy files).",
        path.string());
  }
  return text;
}

std::string_view take_line(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

}  // namespace hsde
