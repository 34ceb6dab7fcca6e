#include "readers/table/time_column.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/spelling.hpp"
#include "data/dates.hpp"
#include "readers/table/cell.hpp"

namespace hsde {
namespace {

[[noreturn]] void refuse_time(const Table& table, Index row, Index column,
                              std::string_view objection) {
  refuse("{}: {} {}", table.where(row, column), excerpt(table.cell(row, column)), objection);
}

std::vector<double> read_numbers(const Table& table, Index column) {
  std::vector<double> times(table.rows(), NAN);
  for (Index row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.cell(row, column);
    if (is_missing(cell)) continue;
    if (looks_like_number(cell)) times[row] = table.number(row, column);
    if (!looks_like_number(cell) || std::isinf(times[row])) {
      refuse_time(table, row, column,
                  "is not a time. Write a finite number or a date such as 2024-01-31 12:00, name "
                  "another column in data.time, or describe the dates in data.time_format.");
    }
  }
  return times;
}

/// The rows before the first that `reader` cannot read.
std::vector<double> read_leading_dates(const Table& table, Index column, DateReader& reader) {
  std::vector<double> times;
  times.reserve(table.rows());
  for (Index row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.cell(row, column);
    const std::optional<double> days = is_missing(cell) ? NAN : reader.read(cell);
    if (!days) break;
    times.push_back(*days);
  }
  return times;
}

/// Every reader that can read the whole column must read it alike.
std::vector<double> read_dates(const Table& table, Index column, std::vector<DateReader> readers) {
  std::vector<double> best;
  std::string format = readers.empty() ? "" : readers.front().format();
  for (DateReader& reader : readers) {
    std::vector<double> times = read_leading_dates(table, column, reader);
    const auto alike = [](double a, double b) { return a == b || std::isnan(a); };
    const Index agreed = std::ranges::mismatch(times, best, alike).in1 - times.begin();
    if (std::ssize(times) == table.rows() && times.size() == best.size() && agreed < table.rows()) {
      refuse_time(table, agreed, column,
                  fmt::format("could have the day or the month first. Set data.time_format to "
                              "\"{}\" or \"{}\".",
                              format, reader.format()));
    }
    if (times.size() > best.size()) {
      best = std::move(times);
      format = reader.format();
    }
  }
  if (std::ssize(best) < table.rows()) {
    refuse_time(table, std::ssize(best), column,
                fmt::format("is not a date in {}. Correct it, or describe the dates in "
                            "data.time_format, such as \"%d/%m/%y %H:%M\".",
                            format.empty() ? "a known format with a four-digit year"
                                           : fmt::format("the format \"{}\"", format)));
  }
  return best;
}

bool is_digits(std::string_view cell, std::size_t count) {
  return cell.size() == count && cell.find_first_not_of("0123456789") == cell.npos;
}

}  // namespace

Times read_times(const Table& table, Index column, const std::optional<std::string>& format,
                 const Notify& notify) {
  if (format) {
    std::vector<DateReader> given;
    given.push_back(DateReader::exactly(*format));
    return {read_dates(table, column, std::move(given)), true};
  }

  // Dates without separators are also numbers, and only the name of the column can tell.
  Index top = 0;
  while (top + 1 < table.rows() && is_missing(table.cell(top, column))) ++top;
  const std::string_view first = table.cell(top, column);
  const bool named_date = lower_case(table.name(column)).find("date") != std::string::npos;
  if (looks_like_date(first) || (named_date && is_digits(first, 8))) {
    return {read_dates(table, column, DateReader::candidates(first)), true};
  }
  if (named_date && (is_digits(first, 6) || is_digits(first, 12) || is_digits(first, 14))) {
    refuse_time(table, top, column,
                "could be one of several dates. Set data.time_format, such as \"%Y%m\", "
                "\"%y%m%d\" or \"%Y%m%d%H%M\"; or rename the column if it holds plain numbers.");
  }
  if (is_digits(first, 8) && !DateReader::candidates(first).empty()) {
    notify(
        fmt::format("{}: {} is read as a number. If it is a date, set data.time_format to "
                    "\"%Y%m%d\".",
                    table.where(top, column), first));
  }
  return {read_numbers(table, column), false};
}

void require_times(const Table& table, Index column, const Times& times) {
  for (Index row = 0; row < table.rows(); ++row) {
    if (!std::isnan(times.values[row])) continue;
    refuse("{}: the row has no time. Give it one, or remove the row.", table.where(row, column));
  }
}

void check_dated_alike(std::string_view first, bool first_dated, std::string_view second,
                       bool second_dated) {
  if (first_dated == second_dated) return;
  refuse("The times of {} are dates, but those of {} are plain numbers. Write them alike.",
         first_dated ? first : second, first_dated ? second : first);
}

}  // namespace hsde
