#include "readers/table/records.hpp"

#include <csv.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#include "readers/table/cell.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

constexpr Index few_records = 16;

bool is_comment(std::string_view line) {
  if (!line.starts_with('#')) return line.starts_with("% ") || line.starts_with("//");
  constexpr std::array spreadsheet_errors = {"#N/A",  "#DIV/0!", "#VALUE!",
                                             "#REF!", "#NUM!",   "#NAME?"};
  return std::ranges::none_of(spreadsheet_errors,
                              [line](const char* cell) { return line.starts_with(cell); });
}

}  // namespace

Records::Records(std::string_view text, char delimiter, std::size_t enough_bytes)
    : delimiter_(delimiter) {
  csv_parser parser;
  csv_init(&parser, CSV_EMPTY_IS_NULL);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  csv_set_blk_size(&parser, 1 << 16);
  bytes_.reserve(std::min(text.size(), enough_bytes));

  // libcsv knows neither comments nor line numbers, so it is fed a line at a time.
  const auto in_record = [this] { return line_.size() == first_field_.size(); };
  std::string line;
  for (std::uint32_t number = 1; !text.empty(); ++number) {
    line = take_line(text);
    if (!in_record()) {
      if (bytes_.size() >= enough_bytes && size() >= few_records) break;
      const std::string_view content = trim(line);
      if (is_comment(content)) {
        if (size() == 0) opening_comment_ = content.substr(content.starts_with("//") ? 2 : 1);
        continue;
      }
      // A line of tabs is a row of empty cells where tabs delimit.
      if (content.empty() && (delimiter == ' ' || line.find(delimiter) == line.npos)) continue;
      line_.push_back(number);
    }
    if (delimiter == ' ') std::ranges::replace(line, '\t', ' ');
    line += '\n';
    if (csv_parse(&parser, line.data(), line.size(), end_field, end_record, this) != line.size()) {
      throw std::bad_alloc();  // its only failure, unless it is strict
    }
  }
  if (in_record()) {
    unclosed_quote_ = line_.back();
    line_.pop_back();
  }
}

void Records::end_field(void* bytes, std::size_t size, void* self) {
  auto& records = *static_cast<Records*>(self);
  if (bytes != nullptr) {
    records.bytes_ += trim({static_cast<const char*>(bytes), size});
  } else if (records.delimiter_ == ' ') {
    return;  // between two spaces of a run
  }
  records.first_byte_.push_back(static_cast<std::uint32_t>(records.bytes_.size()));
}

void Records::end_record(int /*terminator*/, void* self) {
  auto& records = *static_cast<Records*>(self);
  records.first_field_.push_back(static_cast<std::uint32_t>(records.first_byte_.size() - 1));
}

}  // namespace hsde
