#include "readers/table/comment_names.hpp"

#include <algorithm>
#include <regex>

#include "readers/table/cell.hpp"

namespace hsde {
namespace {

using Header = std::vector<std::string>;

bool names_a_time(std::string_view name) {
  return time_likeness(name) != TimeLikeness::none || is_one_of(name, "yy yyyy");
}

/// A comment for each column: Grace's `s0 legend "x"`, or "column 2: x".
Header names_in_legend(const std::vector<std::string>& comments, Index width) {
  const std::regex entry(
      R"re((?:([xy])axis\s+label|s(\d{1,6})\s+legend|col(?:umn)?\s*(\d{1,6})\s*[:=])\s*"?([^"]*)"?)re",
      std::regex::icase);
  Header names(width);
  for (const std::string& comment : comments) {
    constexpr std::size_t longest = 200;  // the matcher recurses for each letter
    const std::string line(trim(comment));
    std::smatch match;
    if (line.size() > longest || !std::regex_match(line, match, entry)) continue;
    const Index column = match[2].matched   ? std::stol(match[2]) + 1
                         : match[3].matched ? std::stol(match[3]) - 1
                                            : Index{lower_case(match.str(1)) == "y"};
    // The label of the y axis names a lone curve.
    if (match[1].matched && column == 1 && (width != 2 || !names[1].empty())) continue;
    if (Range{0, width}.contains(column)) names[column] = trim(match.str(4));
  }
  return names;
}

/// Empty unless the comment has a name for each column, perhaps after words such as "Columns:".
Header names_in_line(const std::string& comment, char delimiter, Index width) {
  for (const char mark : {delimiter, ',', '\t', ' '}) {
    const Records line(comment, mark);
    Header names;
    for (Index column = 0; line.size() == 1 && column < line.width(0); ++column) {
      const std::string field(line.field(0, column));
      const bool is_unit = field.starts_with('(') || field.starts_with('[');
      if (is_unit && mark == ' ' && line.width(0) > width && !names.empty()) {
        names.back() += ' ' + field;
      } else {
        names.push_back(field);
      }
    }
    while (std::ssize(names) > width && names.back().empty()) names.pop_back();
    if (std::ssize(names) == width + 1 &&
        (names[0].ends_with(':') || is_one_of(names[0], "fields columns"))) {
      names.erase(names.begin());
    }
    const bool has_values = std::ranges::any_of(names, is_value);
    if (std::ssize(names) == width && (!has_values || names_a_time(names[0]))) return names;
  }
  return {};
}

bool is_unit(std::string_view name) {
  return name.find_first_of("([") == 0 || name.find('/') != name.npos ||
         is_one_of(name, "- s sec ms min h hr d yr");
}

}  // namespace

std::vector<std::string> names_in_comments(const Records& records, Index width) {
  const std::vector<std::string>& comments = records.comments();
  if (comments.empty()) return Header(width);
  Header names = names_in_legend(comments, width);
  if (names != Header(width)) return names;
  // The last comment that names a time wins, unless it has the units of the one above. Failing
  // that, only the last of all can be a header.
  for (auto comment = comments.rbegin(); comment != comments.rend(); ++comment) {
    Header line = names_in_line(*comment, records.delimiter(), width);
    const bool timed = std::ranges::any_of(line, names_a_time);
    if (timed || (!line.empty() && comment == comments.rbegin())) names = std::move(line);
    if (timed && !is_unit(names[0])) break;
  }
  return names;
}

}  // namespace hsde
