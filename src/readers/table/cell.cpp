#include "readers/table/cell.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace hsde {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view digits = "0123456789";
constexpr std::string_view minus_sign = "\u2212";

bool is_digit(char c) {
  return '0' <= c && c <= '9';
}

/// A number as C writes it.
std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (stop != end || error == std::errc::invalid_argument || std::isnan(value)) return {};
  if (error == std::errc::result_out_of_range) {
    const bool tiny = text.find('-', 1) != text.npos;
    return tiny ? 0 : (text[0] == '-' ? -1 : 1) * std::numeric_limits<double>::infinity();
  }
  return value;
}

/// Removes the digits that begin `text`, and counts them.
std::size_t take_digits(std::string_view& text) {
  const std::size_t count = std::min(text.find_first_not_of(digits), text.size());
  text.remove_prefix(count);
  return count;
}

bool looks_like_numeric_date(std::string_view cell) {
  const std::size_t first = take_digits(cell);
  if (first == 0 || cell.empty()) return false;
  const char separator = cell[0];
  if (separator == 'T') return first == 8;
  if (first > 4 || "-/."sv.find(separator) == cell.npos) return false;
  cell.remove_prefix(1);
  const std::size_t second = take_digits(cell);
  if (second == 0 || second > 2) return false;
  if (cell.empty()) return first == 4 && separator != '.';  // a month
  return cell.size() > 1 && cell[0] == separator && is_digit(cell[1]);
}

bool looks_like_spelled_date(std::string_view cell) {
  if (std::ranges::count_if(cell, is_digit) < 3) return false;
  const std::string lower = lower_case(cell);
  const std::string_view rest = std::string_view(lower).substr(
      std::min(lower.find_first_not_of("0123456789 -/."), cell.size()));
  constexpr std::array months = {"january",   "february", "march",    "april",
                                 "may",       "june",     "july",     "august",
                                 "september", "october",  "november", "december"};
  const std::string_view word = rest.substr(0, rest.find_first_of("0123456789 -/.,"));
  return word.size() >= 3 && std::ranges::any_of(months, [word](std::string_view month) {
           return month.starts_with(word);
         });
}

/// "1980 Q1", "1980-Q1", "Q1 1980".
bool looks_like_quarter(std::string_view cell) {
  const std::size_t q = cell.find_first_of("Qq");
  return cell.size() <= 7 && q != cell.npos &&
         (q == 0 ? cell.size() == 7 && !is_digit(cell[2]) : q + 2 == cell.size()) &&
         std::ranges::count_if(cell, is_digit) == 5;
}

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr std::array spellings = {""sv,     "na"sv,   "nan"sv,  "-nan"sv,   "n/a"sv,     "n.a."sv,
                                    "#n/a"sv, "<na>"sv, "null"sv, "none"sv,   "missing"sv, "-"sv,
                                    "--"sv,   "?"sv,    "."sv,    "\u2013"sv, "\u2014"sv};
  if (cell.size() > "missing"sv.size() || (!cell.empty() && is_digit(cell.back()))) return false;
  return std::ranges::find(spellings, lower_case(cell)) != spellings.end();
}

std::optional<double> parse_number(std::string_view cell, char decimal_mark) {
  if (decimal_mark == '.') {
    if (const auto value = parse_plain(cell)) return value;
  } else if (cell.find('.') != cell.npos || cell.ends_with(decimal_mark)) {
    return {};
  }
  // Spell the rarer forms as C does.
  std::array<char, 64> plain;
  if (cell.size() > plain.size()) return {};
  char* end = plain.data();
  if (cell.starts_with(minus_sign)) {
    *end++ = '-';
    cell.remove_prefix(minus_sign.size());
  } else if (cell.starts_with('+') && !cell.starts_with("+-")) {
    cell.remove_prefix(1);
  }
  for (const char c : cell) {
    const bool fortran_exponent = c == 'D' || c == 'd';
    *end++ = c == decimal_mark ? '.' : (fortran_exponent ? 'e' : c);
  }
  return parse_plain({plain.data(), end});
}

std::optional<std::int64_t> parse_whole_number(std::string_view cell, char decimal_mark) {
  const auto number = parse_number(cell, decimal_mark);
  if (!number || std::abs(*number) >= 0x1p53 || *number != std::floor(*number)) return {};
  return static_cast<std::int64_t>(*number);
}

std::optional<Limit> parse_limit(std::string_view cell, char decimal_mark) {
  constexpr std::array signs = {"<="sv, ">="sv, "<"sv, ">"sv, "\u2264"sv, "\u2265"sv};
  for (std::size_t n = 0; n < signs.size(); ++n) {
    if (!cell.starts_with(signs[n])) continue;
    cell.remove_prefix(std::min(cell.find_first_not_of(' ', signs[n].size()), cell.size()));
    const std::optional<double> limit = parse_number(cell, decimal_mark);
    if (!limit || std::isinf(*limit)) return {};
    return Limit{*limit, n % 2 == 0 ? -1 : 1};
  }
  return {};
}

bool looks_like_number(std::string_view cell) {
  for (const char mark : {'.', ','}) {
    if (parse_number(cell, mark) || parse_limit(cell, mark)) return true;
  }
  constexpr std::string_view decorated = "0123456789+-.,' %<>()$\u00A0\u202F\u2212\u20AC\u00A3";
  return cell.find_first_not_of(decorated) == cell.npos && std::ranges::any_of(cell, is_digit) &&
         cell.find('-', 2) >= cell.size() - 1 && !looks_like_date(cell);
}

bool looks_like_date(std::string_view cell) {
  return looks_like_numeric_date(cell) || looks_like_spelled_date(cell) || looks_like_quarter(cell);
}

bool looks_like_clock(std::string_view cell) {
  const bool dotted = cell.size() == 8 && std::ranges::count(cell, '.') == 2;
  const std::size_t hour = take_digits(cell);
  return (hour == 1 || hour == 2) && cell.size() > 2 && cell[0] == (dotted ? '.' : ':');
}

bool is_value(std::string_view cell) {
  return looks_like_number(cell) || looks_like_date(cell);
}

bool is_word(std::string_view cell) {
  return !is_missing(cell) && !is_value(cell);
}

bool is_one_of(std::string_view name, std::string_view words) {
  std::string bare = lower_case(trim(name.substr(0, name.find_first_of("(["))));
  std::ranges::replace(bare, ' ', '_');
  return fmt::format(" {} ", words).find(fmt::format(" {} ", bare)) != std::string::npos;
}

TimeLikeness time_likeness(std::string_view name) {
  constexpr std::string_view plain = "time times date dates datetime timestamp";
  if (is_one_of(name, plain)) return TimeLikeness::plain;
  if (is_one_of(name, "t year years month months week weeks day days hour hours minutes seconds")) {
    return TimeLikeness::loose;
  }
  for (std::string_view rest = name.substr(0, name.find_first_of("([")); !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find_first_of(" _-./,"));
    if (is_one_of(word, plain)) return TimeLikeness::loose;
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return TimeLikeness::none;
}

}  // namespace hsde
