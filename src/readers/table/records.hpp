#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/index.hpp"

namespace hsde {

/// Delimited text cut into records of unquoted, trimmed fields, which share one buffer. Comments
/// and blank lines make no record.
class Records {
 public:
  /// The `delimiter` ' ' stands for any run of spaces and tabs. Once it has a few records, stops
  /// after `enough_bytes` of fields.
  Records(std::string_view text, char delimiter,
          std::size_t enough_bytes = std::numeric_limits<std::size_t>::max());

  [[nodiscard]] Index size() const { return std::ssize(line_); }
  [[nodiscard]] Index width(Index record) const {
    return first_field_[record + 1] - first_field_[record];
  }
  /// Empty beyond the end of the record.
  [[nodiscard]] std::string_view field(Index record, Index column) const {
    if (column >= width(record)) return {};
    const Index i = first_field_[record] + column;
    return {bytes_.data() + first_byte_[i], first_byte_[i + 1] - first_byte_[i]};
  }
  /// The line on which the record starts, from 1.
  [[nodiscard]] Index line(Index record) const { return line_[record]; }

  [[nodiscard]] char delimiter() const { return delimiter_; }
  /// The comments above the first record, without their marks.
  [[nodiscard]] const std::vector<std::string>& comments() const { return comments_; }
  /// The line of a record whose quote was never closed.
  [[nodiscard]] std::optional<Index> unclosed_quote() const { return unclosed_quote_; }

 private:
  static void end_field(void* bytes, std::size_t size, void* self);
  static void end_record(int terminator, void* self);

  char delimiter_;
  std::string bytes_;
  std::vector<std::uint32_t> first_byte_{0};   // of each field, and the end
  std::vector<std::uint32_t> first_field_{0};  // of each record, and the end
  std::vector<std::uint32_t> line_;
  std::vector<std::string> comments_;
  std::optional<Index> unclosed_quote_;
};

/// Tab, semicolon, bar, comma or ' ': the one that cuts the first lines of `text` into values.
[[nodiscard]] char find_delimiter(std::string_view text);

/// The point or the comma, as most numbers in the records `body` have it.
[[nodiscard]] char find_decimal_mark(const Records& records, Range body);

}  // namespace hsde
