#include <algorithm>
#include <cmath>

#include "readers/formats.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

constexpr std::uintmax_t head_bytes = 1 << 18;

/// The first byte from `at` on that begins a line. Refuses a line that is longer than the head.
std::uintmax_t line_from(const std::filesystem::path& path, std::uintmax_t at) {
  const std::size_t end = read_bytes(path, head_bytes, at - 1).find('\n');
  if (end == std::string::npos)
    refuse("{} has too long a line to be read in parts.", path.string());
  return at + end;
}

/// What is made of some text as a whole table.
struct Reading {
  Reading(std::string bytes, const DataOptions& options) {
    const Notify notify = [this](const std::string& notice) { notices.push_back(notice); };
    const std::string file = options.path[0].string();
    std::string text = decode_text(std::move(bytes), options.encoding, file);
    std::vector<Source> sources;
    sources.push_back(read_source(file, std::move(text), options, notify));
    series = read_wide_tables(sources, options, notify);
  }

  [[nodiscard]] bool continues(const Reading& head) const {
    const auto begins_alike = [&](std::vector<double> Series::*member) {
      const auto same = [](double a, double b) {
        return a == b || (std::isnan(a) && std::isnan(b));
      };
      return std::ranges::mismatch(head.series.*member, series.*member, same).in1 ==
             (head.series.*member).end();
    };
    return notices == head.notices && series.channels == head.series.channels &&
           begins_alike(&Series::time) && begins_alike(&Series::values);
  }

  Series series;
  std::vector<std::string> notices;
};

void drop_first_rows(Series& series, std::size_t rows) {
  const std::size_t all = series.time.size();
  const auto drop = [&](auto& items) {
    items.erase(items.begin(), items.begin() + static_cast<Index>(items.size() / all * rows));
  };
  for (auto* items : {&series.time, &series.values, &series.exposure, &series.input_values})
    drop(*items);
  drop(series.trial);
}

}  // namespace

std::optional<Series> read_table_part(const DataOptions& options, Index part, Index parts,
                                      std::vector<std::string>& notices) try {
  const std::filesystem::path& path = options.path[0];
  // With a time step, a part does not know its times, and so not its windows.
  if (options.path.size() > 1 || options.bin || options.variable ||
      (options.time_step && !options.windows.empty()))
    return {};
  check_text_files(options.path);
  const auto size = static_cast<Index>(std::filesystem::file_size(path));
  if (size < static_cast<Index>(4 * head_bytes)) return {};
  const std::string head = read_bytes(path, line_from(path, head_bytes));
  const Range bytes = even_part(size - std::ssize(head), part, parts);
  // Each part but the last ends with the line that begins the next, so that no step goes unseen.
  const std::uintmax_t first = line_from(path, head.size() + bytes.begin);
  const std::uintmax_t second = line_from(path, first + 1);
  const std::uintmax_t end =
      part + 1 == parts ? size : line_from(path, line_from(path, head.size() + bytes.end) + 1);

  const Reading top(head, options);
  Reading mine(head + read_bytes(path, end - first, first), options);
  if (!mine.continues(top)) return {};
  if (part > 0) {
    drop_first_rows(
        mine.series,
        Reading(head + read_bytes(path, second - first, first), options).series.time.size());
  }
  notices = std::move(mine.notices);
  return std::move(mine.series);
} catch (const Error&) {
  return {};  // its line numbers are not those of the file
}

}  // namespace hsde
