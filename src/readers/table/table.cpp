#include "readers/table/table.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/spelling.hpp"
#include "readers/table/cell.hpp"

namespace hsde {

Table::Table(std::string file, std::string_view text, const DataOptions& options,
             const Notify& notify)
    : file_(std::move(file)), records_(text, find_delimiter(text)) {
  if (const auto line = records_.unclosed_quote()) {
    refuse("{}, line {}: a quote is never closed. Close it at the end of its field, or remove it.",
           file_, *line);
  }
  for (const std::string& word : options.missing.words) missing_words_.push_back(lower_case(word));
  Layout layout =
      find_layout(records_, options.bin ? BareIds::data : BareIds::caption, file_, notify);
  header_ = std::move(layout.header);
  decimal_mark_ = find_decimal_mark(records_, layout.body);
  record_.reserve(layout.body.size());
  for (Index record = layout.body.begin; record < layout.body.end; ++record) {
    // A row in which every cell is missing matters only as a time step.
    if (options.time_step || !is_blank(records_, record)) {
      record_.push_back(static_cast<std::uint32_t>(record));
    }
  }
  for (Index column = 0; column < columns(); ++column) {
    column_of_.emplace(lower_case(name(column)), column);
  }
}

std::string_view Table::cell(Index row, Index column) const {
  const std::string_view text = records_.field(record_[row], column);
  const auto marks = [text](const std::string& word) {
    return word.size() == text.size() && word == lower_case(text);
  };
  return std::ranges::any_of(missing_words_, marks) ? std::string_view() : text;
}

double Table::number(Index row, Index column) const {
  const std::string_view text = cell(row, column);
  if (const auto value = parse_number(text, decimal_mark_)) return *value;
  if (is_missing(text)) return std::numeric_limits<double>::quiet_NaN();
  if (looks_like_number(text)) {
    refuse(
        "{}: {} is not a plain number. Write it with a decimal {}, and without thousands "
        "separators or symbols; or if it marks a missing value, list it in data.missing.",
        where(row, column), excerpt(text), decimal_mark_ == '.' ? "point" : "comma");
  }
  refuse(
      "{}: {} is not a number. Correct it; or if the value is missing, write NaN or set "
      "data.missing = [{}].",
      where(row, column), excerpt(text), excerpt(text));
}

double Table::measurement(Index row, Index column) const {
  const std::optional<Limit> limit = parse_limit(cell(row, column), decimal_mark_);
  return limit ? censored(*limit) : number(row, column);
}

double Table::finite_number(Index row, Index column) const {
  const double value = number(row, column);
  if (std::isinf(value)) refuse("{}: {}", where(row, column), infinite_value);
  return value;
}

bool Table::is_empty(Index column) const {
  for (Index row = 0; row < rows(); ++row) {
    if (!cell(row, column).empty()) return false;
  }
  return true;
}

bool Table::numbers_the_rows(Index column) const {
  if (!is_named(column)) return column == 0 && columns() > 1 && is_named(1);
  return is_one_of(header_[column], "# rownames row.names unnamed:_0 ...1 record time_step");
}

std::string Table::name(Index column) const {
  return is_named(column) ? header_[column] : fmt::format("column {}", column + 1);
}

std::vector<std::string> Table::names() const {
  std::vector<std::string> all(columns());
  for (Index column = 0; column < columns(); ++column) all[column] = name(column);
  return all;
}

bool Table::has(std::string_view name) const {
  return column_of_.contains(lower_case(name));
}

Index Table::find(const Column& column, std::string_view key) const {
  if (const auto* wanted = std::get_if<std::string>(&column)) return find_name(trim(*wanted), key);
  const int number = std::get<int>(column);
  if (number < 1 || number > columns()) {
    refuse("{} has no column {} for {}. Its columns are numbered from 1 to {}.", file_, number, key,
           columns());
  }
  return number - 1;
}

Index Table::find_name(std::string_view wanted, std::string_view key) const {
  std::vector<Index> matches;
  for (auto [match, end] = column_of_.equal_range(lower_case(wanted)); match != end; ++match) {
    matches.push_back(match->second);
  }
  if (matches.empty()) {
    refuse("{} has no column \"{}\" for {}. Did you mean \"{}\"?", file_, wanted, key,
           nearest(wanted, names()));
  }
  if (matches.size() == 1) return matches[0];

  // Letter case tells "t" from "T" only where both exist.
  std::vector<Index> exact = matches;
  std::erase_if(exact, [&](Index column) { return name(column) != wanted; });
  if (exact.size() != 1) {
    refuse("{}: columns {} and {} are both named \"{}\". Rename one, or give a number in {}.",
           file_, matches[0] + 1, matches[1] + 1, wanted, key);
  }
  return exact[0];
}

std::optional<Index> Table::only_column(std::vector<Index> columns,
                                        const std::function<bool(Index)>& test,
                                        std::string_view role, std::string_view remedy) const {
  std::erase_if(columns, std::not_fn(test));
  if (columns.size() > 1) {
    refuse("{}: both {} and {} could be {}. {}.", file_, excerpt(name(columns[0])),
           excerpt(name(columns[1])), role, remedy);
  }
  return columns.empty() ? std::nullopt : std::optional(columns[0]);
}

std::string Table::where(Index row, Index column) const {
  return fmt::format("{}, line {}, column {}{}", file_, line(row), column + 1,
                     is_named(column) ? fmt::format(" ({})", excerpt(header_[column])) : "");
}

}  // namespace hsde
