#include "readers/table/row_keys.hpp"

#include <algorithm>
#include <cmath>
#include <map>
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

/// Each row that has one before it in its series, and that one.
std::vector<std::pair<Index, Index>> steps_of(const RowKeys& keys,
                                              std::span<const Index> variable) {
  std::map<std::pair<Index, Index>, Index> latest;
  std::vector<std::pair<Index, Index>> steps;
  for (Index row = 0; row < std::ssize(keys.trial); ++row) {
    const auto [entry, is_new] =
        latest.try_emplace({keys.trial[row], variable.empty() ? 0 : variable[row]}, row);
    if (!is_new) steps.emplace_back(std::exchange(entry->second, row), row);
  }
  return steps;
}

void check_order(const Table& table, const RowKeys& keys, std::span<const Index> variable,
                 const Notify& notify) {
  const std::vector<double>& time = keys.times.values;
  const auto steps = steps_of(keys, variable);
  std::vector<std::pair<Index, Index>> back;
  const auto rising = [&](const auto& step) { return time[step.second] > time[step.first]; };
  const auto falling = [&](const auto& step) { return time[step.second] < time[step.first]; };
  // A table may have its newest row first.
  if (std::ranges::count_if(steps, falling) > std::ranges::count_if(steps, rising)) {
    std::ranges::copy_if(steps, std::back_inserter(back), rising);
  } else {
    std::ranges::copy_if(steps, std::back_inserter(back), falling);
  }
  if (back.empty()) return;
  const auto [before, row] = back[0];
  const std::string finding = fmt::format(
      "{}, line {}: the time steps back, from {} to {}", table.file(), table.line(row),
      format_time(time[before], keys.times.dated), format_time(time[row], keys.times.dated));
  for (const Index column : keys.columns.others(table)) {
    const auto changes = [&](const auto& step) {
      return table.cell(step.first, column) != table.cell(step.second, column);
    };
    if (!std::ranges::all_of(back, changes) ||
        std::ranges::count_if(steps, changes) >
            std::min(2 * std::ssize(back), std::ssize(steps) / 2)) {
      continue;
    }
    const std::string name = table.name(column);
    if (time_likeness(name) != TimeLikeness::none) {
      refuse(R"({}, where "{}" changes. If both make the time, set data.time = ["{}", "{}"]; if )"
             R"(these are separate series, set data.trial = "{}".)",
             finding, name, name, table.name(keys.columns.time[0]), name);
    }
    if (keys.columns.trial) continue;
    refuse(R"({}, where "{}" changes. If these are separate series, set data.trial = "{}"; )"
           "otherwise sort the rows by time.",
           finding, name, name);
  }
  notify(fmt::format(
      "{} ({} such step(s) in all). The rows are sorted by time. If a clock was set back, correct "
      "it; if these are separate series, set data.trial.",
      finding, back.size()));
}

Index only_time_column(const Table& table, const std::vector<Index>& columns, const RowKeys& keys,
                       std::string_view remedy) {
  const auto only = [&](const std::function<bool(Index)>& test) {
    return table.only_column(columns, test, "the time",
                             fmt::format("{}; data.time may list the parts of a date", remedy));
  };
  const auto is_named = [&](Index column, TimeLikeness likeness) {
    return time_likeness(table.name(column)) == likeness;
  };
  const auto is_loose = [&](Index column) { return is_named(column, TimeLikeness::loose); };
  const auto is_clock = [&](Index column) {
    return is_loose(column) && !table.numbers_the_rows(column) && rises(table, column, keys);
  };
  if (const auto found = only([&](Index c) { return is_named(c, TimeLikeness::plain); }))
    return *found;
  if (const auto found = only([&](Index c) { return looks_like_date(table.cell(0, c)); }))
    return *found;
  if (const auto found = only(is_clock)) return *found;
  if (const auto found = only(is_loose)) {
    if (*found == columns[0] || rises(table, *found, keys)) return *found;
    refuse("{}: {} is named like a time, but does not rise. {}.", table.file(),
           excerpt(table.name(*found)), remedy);
  }
  // A long table has its values in a column that is spoken for.
  const bool has_values = std::ssize(columns) > (keys.columns.value ? 0 : 1);
  if (has_values && rises(table, columns[0], keys)) return columns[0];
  refuse("{}: no column is named like a time, and the first {}. {}.", table.file(),
         has_values ? "does not rise" : "is the only one", remedy);
}

}  // namespace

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

void check_dated_alike(std::string_view first, bool first_dated, std::string_view second,
                       bool second_dated) {
  if (first_dated == second_dated) return;
  refuse("The times of {} are dates, but those of {} are plain numbers. Write them alike.",
         first_dated ? first : second, first_dated ? second : first);
}

void find_time(const Table& table, RowKeys& keys, std::string_view remedy) {
  if (!keys.columns.time.empty()) return;
  std::vector<Index> columns;
  for (Index column = 0; column < table.columns(); ++column) {
    const bool margin = columns.empty() && !table.is_named(column) && table.is_empty(column);
    if (!keys.columns.has(column) && !margin) columns.push_back(column);
  }
  keys.columns.time = find_date_parts(table, columns);
  if (keys.columns.time.empty())
    keys.columns.time = {only_time_column(table, columns, keys, remedy)};
  for (const Index column : keys.columns.time) keys.columns.claim(table, column, "data.time");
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
  find_time(table, keys,
            "Name the time in data.time (or set data.time_step if there is none, or data.bin for a "
            "list of events)");
  keys.times = read_times(table, keys.columns.time, options.time_format, notify);
  if (!options.bin) require_times(table, keys.columns.time[0], keys.times);
  return keys;
}

std::vector<Index> rows_in_order(const RowKeys& keys, std::span<const Index> variable) {
  const auto key = sort_key(keys, variable);
  std::vector<Index> order(keys.trial.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(order, {}, key)) std::ranges::stable_sort(order, {}, key);
  return order;
}

void check_one_series(const Table& table, const RowKeys& keys,
                      const std::vector<Index>& text_columns, const Notify& notify,
                      std::span<const Index> variable) {
  const std::vector<Index> order = rows_in_order(keys, variable);
  Index repeats = 0;
  for_each_run(std::span(order), sort_key(keys, variable), [&](std::span<const Index> rows) {
    if (rows.size() == 1) return;
    repeats += std::ssize(rows) - 1;
    for (const Index column : text_columns) check_alike(table, keys, rows, column);
  });
  check_order(table, keys, variable, notify);
  // A numeric id looks like any other channel, so this is only a hint.
  if (!keys.columns.trial && 3 * repeats > table.rows()) {
    notify(fmt::format(
        "{}: {} of {} rows repeat a time. If a column tells separate series apart, "
        "name it in data.trial{}.",
        table.file(), repeats, table.rows(), keys.columns.variable ? "" : " or data.variable"));
  }
}

}  // namespace hsde
