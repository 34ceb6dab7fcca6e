#include "readers/table/row_keys.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/spelling.hpp"
#include "data/dates.hpp"
#include "data/names.hpp"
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

void read_trials(const Table& table, Index column, RowKeys& keys) {
  std::unordered_map<std::string_view, std::int64_t> index_of;
  keys.trials.clear();
  for (Index row = 0; row < table.rows(); ++row) {
    const std::string_view id = table.cell(row, column);
    if (id.empty()) {
      refuse("{}: the row has no trial. Fill in the id on every row.", table.where(row, column));
    }
    const auto [entry, is_new] = index_of.try_emplace(id, std::ssize(keys.trials));
    if (is_new) keys.trials.emplace_back(id);
    keys.trial[row] = entry->second;
  }
}

/// Whether the column never falls within a trial, and mostly rises: an id would mostly repeat.
bool rises(const Table& table, Index column, const RowKeys& keys) {
  std::vector<std::optional<double>> latest(keys.trials.size());
  Index balance = 0;
  for (Index row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.cell(row, column);
    const auto value = parse_number(cell, table.decimal_mark());
    if (!value) continue;  // refused by name when the times are read
    if (const auto before = std::exchange(latest[keys.trial[row]], value)) {
      if (*value < *before) return false;
      balance += *value > *before ? 1 : -1;
    }
  }
  return balance >= 0 && std::ranges::any_of(latest, [](auto time) { return time.has_value(); });
}

std::vector<double> count_steps(const Table& table, const RowKeys& keys, double step,
                                const Notify& notify) {
  if (!(step > 0) || !std::isfinite(step * static_cast<double>(table.rows()))) {
    refuse("data.time_step is {}, but must be positive and finite.", step);
  }
  std::vector<double> times;
  times.reserve(table.rows());
  std::vector<double> steps(keys.trials.size());
  for (const std::int64_t trial : keys.trial) times.push_back(step * steps[trial]++);

  if (table.line(table.rows() - 1) - table.line(0) >= table.rows()) {
    notify(
        fmt::format("{}: blank lines and comments do not count as time steps. Write NaN where a "
                    "value is missing.",
                    table.file()));
  }
  return times;
}

auto sort_key(const RowKeys& keys, std::span<const Index> variable) {
  return [&keys, variable](Index row) {
    return std::tuple(keys.trial[row], keys.times.values[row],
                      variable.empty() ? 0 : variable[row]);
  };
}

/// Refuses two words in one column of `rows`, which share their trial and time.
void check_alike(const Table& table, const RowKeys& keys, std::span<const Index> rows,
                 Index column) {
  std::optional<Index> first;
  for (const Index row : rows) {
    const std::string_view word = table.cell(row, column);
    if (is_missing(word)) continue;
    if (!first) first = row;
    if (word == table.cell(*first, column)) continue;
    const std::string as_variable =
        fmt::format("if they are channels, set data.variable = \"{}\"; ", table.name(column));
    refuse(
        "{}: the time {} comes with {} here and with {} on line {}. If these are separate "
        "series, set data.trial = \"{}\"; {}otherwise remove the column.",
        table.where(row, column), format_time(keys.times.values[row], keys.times.dated),
        excerpt(word), excerpt(table.cell(*first, column)), table.line(*first), table.name(column),
        keys.columns.variable ? "" : as_variable);
  }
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

Index default_time_column(const Table& table, const RowKeys& keys, std::string_view remedy) {
  std::vector<Index> columns;
  for (Index column = 0; column < table.columns(); ++column) {
    const bool margin = columns.empty() && !table.is_named(column) && table.is_empty(column);
    if (!keys.columns.has(column) && !margin) columns.push_back(column);
  }
  const auto only = [&](const std::function<bool(Index)>& test) {
    return table.only_column(
        columns, test, "the time",
        fmt::format("{}, or join them into one column if they are parts of a date", remedy));
  };
  const auto is_named = [&](TimeLikeness likeness) {
    return
        [&table, likeness](Index column) { return time_likeness(table.name(column)) == likeness; };
  };
  const auto is_dated = [&](Index column) { return looks_like_date(table.cell(0, column)); };

  if (const auto column = only(is_named(TimeLikeness::plain))) return *column;
  if (const auto column = only(is_dated)) return *column;
  if (const auto column = only(is_named(TimeLikeness::loose))) {
    if (*column == columns[0] || rises(table, *column, keys)) return *column;
    refuse("{}: {} is named like a time, but does not rise. {}.", table.file(),
           excerpt(table.name(*column)), remedy);
  }
  // A long table has its values in a column that is spoken for.
  const bool has_values = std::ssize(columns) > (keys.columns.value ? 0 : 1);
  if (has_values && rises(table, columns[0], keys)) return columns[0];
  refuse("{}: no column is named like a time, and the first {}. {}.", table.file(),
         has_values ? "does not rise" : "is the only one", remedy);
}

RowKeys read_row_keys(const Table& table, KeyColumns columns, const DataOptions& options,
                      const Notify& notify) {
  if (options.time_step && (options.time || options.time_format)) {
    refuse("data.time_step is for a table without times. Remove it, or remove data.{}.",
           options.time ? "time" : "time_format");
  }
  RowKeys keys;
  keys.columns = std::move(columns);
  keys.trial.resize(table.rows());
  if (keys.columns.trial) read_trials(table, *keys.columns.trial, keys);
  mention_lookalikes(keys.trials, table.file(), "trial", notify);
  if (options.time_step) {
    keys.times.values = count_steps(table, keys, *options.time_step, notify);
    return keys;
  }
  if (!keys.columns.time) {
    const Index column = default_time_column(table, keys,
                                             "Name the time in data.time (or set data.time_step if "
                                             "there is none, or data.bin for a list of events)");
    keys.columns.time = keys.columns.claim(table, column, "data.time");
  }
  keys.times = read_times(table, *keys.columns.time, options.time_format, notify);
  if (!options.bin) require_times(table, *keys.columns.time, keys.times);
  return keys;
}

std::vector<Index> rows_in_order(const RowKeys& keys, std::span<const Index> variable) {
  const auto key = sort_key(keys, variable);
  std::vector<Index> order(keys.trial.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(order, {}, key)) std::ranges::stable_sort(order, {}, key);
  return order;
}

void check_repeated_times(const Table& table, const RowKeys& keys,
                          const std::vector<Index>& text_columns, const Notify& notify,
                          std::span<const Index> variable) {
  const std::vector<Index> order = rows_in_order(keys, variable);
  Index repeats = 0;
  for_each_run(std::span(order), sort_key(keys, variable), [&](std::span<const Index> rows) {
    if (rows.size() == 1) return;
    repeats += std::ssize(rows) - 1;
    for (const Index column : text_columns) check_alike(table, keys, rows, column);
  });
  // A numeric id looks like any other channel, so this is only a hint.
  if (!keys.columns.trial && 3 * repeats > table.rows()) {
    notify(fmt::format(
        "{}: {} of {} rows repeat a time. If a column tells separate series apart, "
        "name it in data.trial{}.",
        table.file(), repeats, table.rows(), keys.columns.variable ? "" : " or data.variable"));
  }
}

}  // namespace hsde
