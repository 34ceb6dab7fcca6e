#include "readers/table/census.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "readers/table/cell.hpp"

namespace hsde {
namespace {

/// Empty if there is none.
std::string_view reason_to_leave_out(const ChannelCandidate& column, Constants constants) {
  if (column.census.is_empty()) return "empty";
  if (column.census.is_text()) return "text";
  if (column.census.is_constant() && constants == Constants::leave_out) return "constant";
  return column.objection;
}

}  // namespace

void Census::add(double value) {
  if (std::isnan(value)) return;
  ++numbers;
  least = std::min(least, value);
  greatest = std::max(greatest, value);
  flawed |= std::isinf(value);
}

void Census::add(std::string_view cell, char decimal_mark) {
  if (const auto value = parse_number(cell, decimal_mark)) {
    add(*value);
  } else if (const auto limit = parse_limit(cell, decimal_mark)) {
    add(limit->value);
  } else if (looks_like_number(cell)) {
    ++numbers;
    flawed = true;
  } else if (!is_missing(cell)) {
    ++words;
  }
}

void Census::add(const Census& other) {
  numbers += other.numbers;
  words += other.words;
  least = std::min(least, other.least);
  greatest = std::max(greatest, other.greatest);
  flawed |= other.flawed;
}

std::vector<Census> take_census(const Table& table, const KeyColumns& taken) {
  std::vector<Index> columns;
  for (Index column = 0; column < table.columns(); ++column) {
    if (!taken.has(column)) columns.push_back(column);
  }
  std::vector<Census> census(table.columns());
  for (Index row = 0; row < table.rows(); ++row) {
    if (!taken.is_observation(table, row)) continue;
    for (const Index column : columns) {
      census[column].add(table.cell(row, column), table.decimal_mark());
    }
  }
  return census;
}

std::vector<Index> text_columns(const std::vector<Census>& census) {
  std::vector<Index> columns;
  for (Index column = 0; column < std::ssize(census); ++column) {
    if (census[column].is_text()) columns.push_back(column);
  }
  return columns;
}

Sifted sift(const std::vector<ChannelCandidate>& pool, Constants constants) {
  std::vector<Index> kept;
  std::vector<std::string> left_out;
  for (Index i = 0; i < std::ssize(pool); ++i) {
    const std::string_view reason = reason_to_leave_out(pool[i], constants);
    if (reason.empty()) {
      kept.push_back(i);
    } else {
      left_out.push_back(fmt::format("{} ({})", excerpt(pool[i].name), reason));
    }
  }
  return {std::move(kept), list_briefly(std::move(left_out))};
}

std::vector<Column> default_channels(const std::vector<ChannelCandidate>& pool,
                                     const std::string& file, const Notify& notify) {
  if (pool.empty()) {
    refuse(
        "{} has no column left for a channel, beside the time and those that the deck names. If it "
        "has no times, set data.time_step.",
        file);
  }
  const auto [kept, left_out] = sift(pool, Constants::leave_out);
  if (kept.empty()) {
    refuse(
        "{} has no column of numbers that vary, only {}. Name the columns to fit in data.channels.",
        file, left_out);
  }
  if (!left_out.empty()) notify(fmt::format("{}: left out {}.", file, left_out));
  std::vector<Column> channels;
  channels.reserve(kept.size());
  for (const Index i : kept) channels.emplace_back(pool[i].name);
  return channels;
}

}  // namespace hsde
