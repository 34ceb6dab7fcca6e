#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "base/index.hpp"
#include "hsde/options.hpp"
#include "readers/table/layout.hpp"
#include "readers/table/records.hpp"

namespace hsde {

/// A text file as a rectangle of cells, with at least one row, under named columns.
class Table {
 public:
  /// Cuts the `text` of `file`. A cell that is a word of `data.missing` becomes empty.
  Table(std::string file, std::string_view text, const DataOptions& options, const Notify& notify);

  [[nodiscard]] const std::string& file() const { return file_; }
  [[nodiscard]] Index rows() const { return std::ssize(record_); }
  [[nodiscard]] Index columns() const { return std::ssize(header_); }
  [[nodiscard]] char decimal_mark() const { return decimal_mark_; }

  [[nodiscard]] std::string_view cell(Index row, Index column) const;
  /// The number in a cell, or NaN if it is missing. Refuses anything else.
  [[nodiscard]] double number(Index row, Index column) const;
  /// The same, or a censored cell.
  [[nodiscard]] double measurement(Index row, Index column) const;
  /// The same, but refuses infinity too.
  [[nodiscard]] double finite_number(Index row, Index column) const;
  /// Whether no row has anything in the column.
  [[nodiscard]] bool is_empty(Index column) const;
  /// Whether the header says that it does, as those of R, pandas and loggers do.
  [[nodiscard]] bool numbers_the_rows(Index column) const;

  /// Whether the header names the column.
  [[nodiscard]] bool is_named(Index column) const { return !header_[column].empty(); }
  /// The name in the header, or else "column 1", "column 2", ...
  [[nodiscard]] std::string name(Index column) const;
  [[nodiscard]] std::vector<std::string> names() const;
  /// Whether a column has this name, in any letter case.
  [[nodiscard]] bool has(std::string_view name) const;
  /// The column that the deck's `key` asks for. Refuses if there is not exactly one.
  [[nodiscard]] Index find(const Column& column, std::string_view key) const;
  /// The one of `columns` that passes `test`, if any does. Refuses if two could play the `role`.
  [[nodiscard]] std::optional<Index> only_column(std::vector<Index> columns,
                                                 const std::function<bool(Index)>& test,
                                                 std::string_view role,
                                                 std::string_view remedy) const;

  [[nodiscard]] Index line(Index row) const { return records_.line(record_[row]); }
  /// File, line and column: the start of an error message.
  [[nodiscard]] std::string where(Index row, Index column) const;

 private:
  [[nodiscard]] Index find_name(std::string_view wanted, std::string_view key) const;

  std::string file_;
  Records records_;
  std::vector<std::uint32_t> record_;  // of each row
  std::vector<std::string> header_;
  std::multimap<std::string, Index> column_of_;  // by name in lower case
  std::vector<std::string> missing_words_;       // in lower case
  char decimal_mark_ = '.';
};

}  // namespace hsde
