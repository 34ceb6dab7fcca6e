#include "readers/table/text_file.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <memory>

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

void check_text_files(const std::vector<std::filesystem::path>& paths, const Texts& texts) {
  if (paths.empty()) refuse("data.path is empty. Name a data file.");
  std::uintmax_t total = 0;
  for (const auto& path : paths) {
    total += is_in_memory(path, texts) ? texts->at(path).size() : size_of(path);
    if (total > max_text_bytes) {
      refuse("{} takes the data beyond the limit of {} GiB of text. Convert them to HDF5.",
             path.string(), max_text_bytes >> 30);
    }
  }
}

std::string read_bytes(const std::filesystem::path& path, std::uintmax_t most,
                       std::uintmax_t first) {
  std::string bytes(std::min(std::max(size_of(path), first) - first, most), '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file) refuse("Cannot open {}. Check its permissions.", path.string());
  if (!file.seekg(static_cast<std::streamoff>(first)).read(bytes.data(), std::ssize(bytes))) {
    fail(Failure::io, "Reading {} failed after {} bytes.", path.string(), file.gcount());
  }
  return bytes;
}

std::string decode_text(std::string bytes, const std::optional<std::string>& encoding,
                        const std::string& file) {
  const std::string name = encoding.value_or("UTF-8");
  iconv_t converter = iconv_open("UTF-8", name.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    refuse(R"(data.encoding is "{}", which this system does not know. `iconv -l` lists those that )"
           "it does.",
           name);
  }
  const std::unique_ptr<void, decltype(&iconv_close)> owner(converter, iconv_close);
  std::string text;
  text.reserve(bytes.size());
  char* next = bytes.data();
  std::size_t left = bytes.size();
  for (bool more = true; more;) {
    std::array<char, 1 << 16> piece;
    char* end = piece.data();
    std::size_t room = piece.size();
    more = iconv(converter, &next, &left, &end, &room) == std::string::npos && errno == E2BIG;
    text.append(piece.data(), end);
  }
  if (const std::size_t null = text.find('\0'); left > 0 || null != text.npos) {
    refuse(R"({}, line {}: this is not text in {}. Name the file's encoding in data.encoding, )"
           R"(such as "windows-1252" or "UTF-16"; or if it is no text, save it as CSV.)",
           file, 1 + std::ranges::count(std::string_view(text).substr(0, null), '\n'), name);
  }
  if (text.size() > max_text_bytes) {
    refuse("{} is beyond the limit of {} GiB in UTF-8. Convert it to HDF5.", file,
           max_text_bytes >> 30);
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

std::string read_text_file(const std::filesystem::path& path,
                           const std::optional<std::string>& encoding, const Texts& texts) {
  if (is_in_memory(path, texts)) return decode_text(texts->at(path), {}, path.string());
  return decode_text(read_bytes(path, max_text_bytes), encoding, path.string());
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
