#include "readers/foam/foam_file.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "readers/foam/foam_header.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

/// OpenFOAM gives a probe outside the mesh -1e300, or a tenth of the least double.
constexpr double outside_mesh = -1e300;

/// A line, cut at spaces and parentheses.
struct Row {
  explicit Row(std::string_view line) {
    Index depth = 0;
    bool in_item = false;
    for (std::size_t at = 0; at < line.size();) {
      const std::size_t end = std::min(line.find_first_of("() \t", at), line.size());
      if (end > at) {
        if (!in_item) sizes.push_back(0);
        ++sizes.back();
        in_item = depth > 0;
        words.push_back(line.substr(at, end - at));
      }
      if (end < line.size() && (line[end] == '(' || line[end] == ')')) {
        depth += line[end] == '(' ? 1 : -1;
        balanced = balanced && depth >= 0;
        in_item = false;
      }
      at = end + 1;
    }
    balanced = balanced && depth == 0 && !sizes.empty() && sizes[0] == 1;
  }

  std::vector<std::string_view> words;
  std::vector<Index> sizes;  // the words of the time, and of each scalar, vector or tensor
  bool balanced = true;      // and it begins with a scalar
};

/// Whether a last line without a line end was cut off, as when a job is killed.
bool is_cut_short(const Row& row, const Row& above) {
  const auto exponent_size = [](std::string_view number) {
    return number.size() - std::min(number.find('e'), number.size());
  };
  return !row.balanced || row.words.size() < above.words.size() ||
         !(parse_number(row.words.back(), '.') || row.words.back() == above.words.back()) ||
         exponent_size(row.words.back()) < exponent_size(above.words.back());
}

double number_in(const Row& row, Index column, const std::string& file, Index line) {
  const std::string_view word = row.words[column];
  const std::optional<double> number = parse_number(word, '.');
  if (number && std::isfinite(*number))
    return column > 0 && *number <= outside_mesh ? NAN : *number;
  if (column > 0 && is_missing(word)) return NAN;
  refuse("{}, line {}, column {}: {} is not a finite number. Correct or remove the line.", file,
         line, column + 1, excerpt(word));
}

void check_shape(const Row& row, const std::optional<Row>& above, const std::string& file,
                 Index line) {
  if (!row.balanced || row.words.size() < 2) {
    refuse(
        "{}, line {}: the row is not a time and then values in matching parentheses. Correct "
        "or remove the line.",
        file, line);
  }
  if (above && row.sizes != above->sizes) {
    refuse(
        "{}, line {}: the row has {} number(s) in {} group(s), but the one above has {} in {}. "
        "Correct or remove the line.",
        file, line, row.words.size(), row.sizes.size(), above->words.size(), above->sizes.size());
  }
}

}  // namespace

Index FoamFile::cut_at(double restart) {
  const Index kept = std::ranges::lower_bound(time, restart) - time.begin();
  const Index dropped = std::ssize(time) - kept;
  time.resize(kept);
  line.resize(kept);
  values.resize(kept * names.size());
  return dropped;
}

FoamFile read_foam_file(const std::filesystem::path& path, const std::string& field,
                        const Notify& notify) {
  const std::string text = read_text_file(path);
  const FoamHeader header(text);
  FoamFile run{path.string(), header.probes, {}, {}, {}, {}};
  std::optional<Row> above;
  Index replaced = 0;
  Index first_step_back = 0;
  std::string_view rest = text;
  for (Index line = 1; !rest.empty(); ++line) {
    const std::string_view content = trim(take_line(rest));
    if (content.empty() || content.starts_with('#')) continue;
    Row row(content);
    const bool unended = rest.empty() && !text.ends_with('\n') && !text.ends_with('\r');
    if (unended && (above ? is_cut_short(row, *above) : !row.balanced)) {
      notify(fmt::format("{}, line {}: skipped the last row, which is cut short.", run.file, line));
      break;
    }
    check_shape(row, above, run.file, line);
    if (!above) run.names = header.column_names({row.sizes.begin() + 1, row.sizes.end()}, field);

    const double time = number_in(row, 0, run.file, line);
    if (above && time <= run.time.back()) {
      if (replaced == 0) first_step_back = line;
      replaced += run.cut_at(time);
    }
    run.time.push_back(time);
    run.line.push_back(line);
    for (Index column = 1; column < std::ssize(row.words); ++column) {
      run.values.push_back(number_in(row, column, run.file, line));
    }
    above = std::move(row);
  }
  if (replaced > 0) {
    notify(
        fmt::format("{}, line {}: the time repeats or steps back. Later rows replace {} earlier.",
                    run.file, first_step_back, replaced));
  }
  return run;
}

}  // namespace hsde
