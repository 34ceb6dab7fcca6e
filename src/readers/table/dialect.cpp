#include "readers/table/dialect.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "readers/table/cell.hpp"

namespace hsde {
namespace {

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
