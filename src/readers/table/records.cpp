#include "readers/table/records.hpp"

#include <csv.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

#include "readers/table/cell.hpp"
#include "readers/table/text_file.hpp"

namespace hsde {
namespace {

constexpr Index few_records = 16;

bool is_comment(std::string_view line) {
  if (!line.starts_with('#')) {
    return line.starts_with("% ") || line.starts_with("//") || line.starts_with('@');
  }
  constexpr std::array spreadsheet_errors = {"#N/A",  "#DIV/0!", "#VALUE!",
                                             "#REF!", "#NUM!",   "#NAME?"};
  return std::ranges::none_of(spreadsheet_errors,
                              [line](const char* cell) { return line.starts_with(cell); });
}

constexpr std::size_t sample_bytes = 1 << 16;

/// How a delimiter fares, in records that hold a value.
struct Votes {
  Index whole = 0;    // left in one piece
  Index split = 0;    // cut into several fields
  Index numeric = 0;  // cut into nothing but plain or missing numbers
};

Votes count_votes(std::string_view text, char delimiter) {
  const Records records(text, delimiter, sample_bytes);
  Votes votes;
  for (Index record = 0; record < records.size(); ++record) {
    const Index width = records.width(record);
    Index values = 0;
    Index numbers = 0;
    Index padded = 0;  // "1,\t2" is delimited by its comma
    for (Index column = 0; column < width; ++column) {
      const std::string_view field = records.field(record, column);
      values += is_value(field);
      numbers += parse_number(field, '.') || parse_number(field, ',') || is_missing(field);
      padded += field.starts_with(',') || field.ends_with(',');
    }
    if (values == 0 || padded > 0) continue;
    ++(width == 1 ? votes.whole : votes.split);
    votes.numeric += width > 1 && numbers == width;
  }
  return votes;
}

/// "1,234", but neither "0,234" nor "1,23".
bool may_group_thousands(std::string_view number, char mark) {
  if (number.starts_with('-')) number.remove_prefix(1);
  const std::size_t at = number.find(mark);
  return 1 <= at && at <= 3 && number.size() == at + 4 && number[0] != '0';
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
        const std::size_t start = content.find_first_not_of("#!%/@");
        if (size() == 0 && start != content.npos) comments_.emplace_back(content.substr(start));
        continue;
      }
      // A line of tabs is a row of empty cells where tabs delimit.
      if (content.empty() && (delimiter == ' ' || line.find(delimiter) == line.npos)) continue;
      line_.push_back(number);
      // A list of names, as in Fluent's reports.
      if (content.starts_with("(\"") && content.ends_with("\")")) {
        line = std::string(content.substr(1, content.size() - 2));
      }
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

char find_delimiter(std::string_view text) {
  const Votes comma = count_votes(text, ',');
  const Votes space = count_votes(text, ' ');
  // Commas also mark decimals, and spaces stand in names and dates, so those two come last.
  const std::array<std::pair<char, Index>, 6> ranked = {{{'\t', count_votes(text, '\t').split},
                                                         {';', count_votes(text, ';').split},
                                                         {'|', count_votes(text, '|').split},
                                                         {' ', space.numeric},
                                                         {',', comma.split},
                                                         {' ', space.split}}};
  Index most = space.whole;
  for (const auto& candidate : ranked) most = std::max(most, candidate.second);
  for (const auto& [delimiter, votes] : ranked) {
    if (2 * votes > most) return delimiter;
  }
  return ',';
}

char find_decimal_mark(const Records& records, Range body) {
  // Semicolons go with decimal commas. The other mark counts only where it cannot group thousands.
  const char usual = records.delimiter() == ';' ? ',' : '.';
  const char other = usual == ',' ? '.' : ',';
  constexpr Index clear_lead = 1000;  // a cell that disagrees is refused when it is read
  Index lead = 0;
  for (Index record = body.begin; record < body.end && std::abs(lead) < clear_lead; ++record) {
    for (Index column = 0; column < records.width(record); ++column) {
      const std::string_view field = records.field(record, column);
      const auto mark = std::ranges::find_if(field, [](char c) { return c == '.' || c == ','; });
      if (mark == field.end() || !parse_number(field, *mark)) continue;
      if (*mark == usual) {
        ++lead;
      } else if (!may_group_thousands(field, other)) {
        --lead;
      }
    }
  }
  return lead >= 0 ? usual : other;
}

}  // namespace hsde
