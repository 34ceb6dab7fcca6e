#include "readers/foam/foam_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "base/spelling.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

using Names = std::vector<std::string>;

/// The runs of characters between `separators`.
std::vector<std::string_view> split_words(std::string_view text,
                                          std::string_view separators = " \t") {
  std::vector<std::string_view> words;
  for (std::size_t at = text.find_first_not_of(separators); at != text.npos;) {
    const std::size_t end = text.find_first_of(separators, at);
    words.push_back(text.substr(at, end - at));
    at = text.find_first_not_of(separators, end);
  }
  return words;
}

/// Gives each number of a vector, a symmetric tensor or a tensor its suffix.
Names with_components(const Names& items, const std::vector<Index>& sizes) {
  constexpr std::array vector = {"x", "y", "z"};
  constexpr std::array symmetric = {"xx", "xy", "xz", "yy", "yz", "zz"};
  Names names;
  for (std::size_t i = 0; i < items.size(); ++i) {
    for (Index k = 0; k < sizes[i]; ++k) {
      const std::string suffix = sizes[i] == 3   ? vector.at(k)
                                 : sizes[i] == 6 ? symmetric.at(k)
                                 : sizes[i] == 9 ? std::string(vector.at(k / 3)) + vector.at(k % 3)
                                                 : std::to_string(k);
      names.push_back(sizes[i] == 1 ? items[i] : items[i] + "_" + suffix);
    }
  }
  return names;
}

/// "forces(pressure viscous)" makes force_pressure and force_viscous, "(a b)" makes a and b,
/// and a word outside a group stays as it is.
Names expand_groups(std::string_view legend) {
  Names names;
  for (const std::string_view group : split_words(legend, ")")) {
    const std::size_t open = std::min(group.find('('), group.size());
    const std::vector<std::string_view> before = split_words(group.substr(0, open));
    names.insert(names.end(), before.begin(), before.end());
    std::string prefix;
    if (open < group.size() && !before.empty()) {
      prefix = names.back();
      names.pop_back();
    }
    if (prefix.ends_with('s')) prefix.pop_back();
    if (!prefix.empty()) prefix += '_';
    for (const std::string_view part : split_words(group.substr(open), "(, \t")) {
      names.push_back(prefix + std::string(part));
    }
  }
  return names;
}

/// force.dat and moment.dat both call their columns total_x, pressure_x, ...
Names with_quantity(Names names, const std::string& title) {
  const std::string quantity = lower_case(title);
  if (quantity != "force" && quantity != "moment") return names;
  for (std::string& name : names) name = fmt::format("{}_{}", quantity, name);
  return names;
}

bool are_distinct(const Names& names) {
  return std::set(names.begin(), names.end()).size() == names.size();
}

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

/// Replaces rounded times by the even steps that fit them best, if those fit to the rounding.
bool restore_even_steps(std::vector<double>& time) {
  const auto count = static_cast<double>(time.size());
  const double middle = (count - 1) / 2;
  double mean = 0, slope = 0, resolution = 0;
  for (std::size_t i = 0; i < time.size(); ++i) {
    mean += (time[i] - time[0]) / count;
    slope += (static_cast<double>(i) - middle) * (time[i] - time[0]) * 12 /
             (count * (count * count - 1));
    if (i > 0) resolution = std::max(resolution, time[i] - time[i - 1]);
  }
  std::vector<double> even(time.size());
  for (std::size_t i = 0; i < time.size(); ++i) {
    even[i] = time[0] + mean + (static_cast<double>(i) - middle) * slope;
    if (!(std::abs(even[i] - time[i]) < 0.6 * resolution) || (i > 0 && even[i] <= even[i - 1]))
      return false;
  }
  time = std::move(even);
  return true;
}

/// Many rows share a time if it is printed with too few digits, and a few after restarts.
void settle_equal_times(FoamFile& run, const Notify& notify) {
  const auto first = std::ranges::adjacent_find(run.time);
  if (first == run.time.end()) return;
  const std::string where = fmt::format("{}, line {}: the time {} repeats", run.file,
                                        run.line[first - run.time.begin() + 1], *first);
  const Index rows = std::ssize(run.time);
  const Index repeats = rows - std::ssize(std::set(run.time.begin(), run.time.end()));
  if (repeats > 2 && restore_even_steps(run.time)) {
    notify(fmt::format("{}, as it has too few digits. The rows are taken to be {:.4g} apart.",
                       where, run.time[1] - run.time[0]));
    return;
  }
  if (repeats > 2 && 20 * repeats > rows) {
    refuse(
        "{}, as it has too few digits, and the steps are not even. Raise timePrecision in "
        "controlDict, or correct the times.",
        where);
  }
  const Index width = std::ssize(run.names);
  Index kept = 0;
  for (Index row = 0; row < rows; ++row) {
    if (row + 1 < rows && run.time[row] == run.time[row + 1]) continue;
    for (Index d = 0; d < width; ++d) run.values[kept * width + d] = run.values[row * width + d];
    run.line[kept] = run.line[row];
    run.time[kept++] = run.time[row];
  }
  run.time.resize(kept);
  run.cut_at(HUGE_VAL);
  notify(fmt::format("{}. Later rows replace {} earlier.", where, repeats));
}

}  // namespace

FoamHeader::FoamHeader(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);  // it may not be decoded yet
  std::string_view last;
  std::string_view row;
  while (!text.empty() && row.empty()) {
    const std::string_view line = trim(take_line(text));
    if (!line.starts_with('#')) {
      row = line;
    } else if (line.size() > 1) {
      last = trim(line.substr(1));
      if (title.empty()) title = last;
      if (last.starts_with("Probe ") && last.find('(') != last.npos) {
        probes.emplace_back(trim(last.substr(5, last.find(')') - 4)));
        if (lower_case(last).find("not found") == last.npos) found.push_back(probes.back());
      }
    }
  }
  const std::vector<std::string_view> words = split_words(last);
  const bool has_time = !words.empty() && lower_case(words[0]) == "time";
  if (has_time) legend = trim(last.substr(words[0].size()));
  plausible = (has_time || !probes.empty()) && row.find_first_of(",;") == row.npos;

  const bool of_forces = legend.find("total_x") != legend.npos ||
                         (title.starts_with("Force ") && title.ends_with(" coefficients"));
  const bool old_probes = title.starts_with("x ") && legend.empty();  // rows of x, y and z
  certain = plausible && (of_forces || !probes.empty() || old_probes || row.ends_with(')'));
}

Names FoamHeader::column_names(const std::vector<Index>& sizes, const std::string& field) const {
  const auto numbers = static_cast<std::size_t>(std::reduce(sizes.begin(), sizes.end()));
  if (probes.empty()) {
    const std::vector<std::string_view> words = split_words(legend);
    // Groups come second, since "Cl(f)" is a name; but first if they name the numbers of vectors.
    const Names plain(words.begin(), words.end());
    const Names grouped = expand_groups(legend);
    const bool flat = numbers == sizes.size() && !legend.starts_with('(');
    for (const Names& names : {flat ? plain : grouped, grouped, plain}) {
      if (!are_distinct(names)) continue;
      if (names.size() == numbers) return with_quantity(names, title);
      if (names.size() == sizes.size()) return with_quantity(with_components(names, sizes), title);
    }
  }
  Names items;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    // A probe outside the mesh may have no column.
    const Names& shown = probes.size() == sizes.size() ? probes : found;
    const std::string number = shown.size() == sizes.size()
                                   ? shown[i].substr(0, shown[i].find_first_of(" ("))
                                   : std::to_string(i);
    items.push_back(fmt::format("{}_{}", field, number));
  }
  return with_components(items, sizes);
}

Index FoamFile::cut_at(double restart) {
  const Index kept = std::ranges::lower_bound(time, restart) - time.begin();
  const Index dropped = std::ssize(time) - kept;
  time.resize(kept);
  line.resize(kept);
  values.resize(kept * names.size());
  return dropped;
}

FoamFile read_foam_file(const std::filesystem::path& path, const std::string& field,
                        const std::optional<std::string>& encoding, const Notify& notify) {
  const std::string text = read_text_file(path, encoding);
  const FoamHeader header(text);
  FoamFile run{path.string(), header.probes, {}, {}, {}, {}};
  std::optional<Row> above;
  Index replaced = 0;
  Index first_step_back = 0;
  bool restarted = false;
  std::string_view rest = text;
  for (Index line = 1; !rest.empty(); ++line) {
    const std::string_view content = trim(take_line(rest));
    restarted = restarted || content.starts_with('#');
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
    // A restart writes a header, or else the same row again.
    const bool anew = std::exchange(restarted, false) || (above && row.words == above->words);
    if (above && (time < run.time.back() || (anew && time == run.time.back()))) {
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
  settle_equal_times(run, notify);
  return run;
}

}  // namespace hsde
