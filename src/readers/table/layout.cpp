#include "readers/table/layout.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "base/spelling.hpp"
#include "readers/table/cell.hpp"
#include "readers/table/comment_names.hpp"

namespace hsde {
namespace {

constexpr Index sample_size = 100;

template <class Predicate>
Index count_fields(const Records& records, Index record, Predicate predicate) {
  Index count = 0;
  for (Index column = 0; column < records.width(record); ++column) {
    count += predicate(records.field(record, column));
  }
  return count;
}

bool is_filled(std::string_view field) {
  return !field.empty();
}
bool is_name(std::string_view field) {
  return !field.empty() && !is_value(field);
}
bool is_fraction(std::string_view field) {
  return field.find_first_of(".,") != field.npos && looks_like_number(field);
}
bool is_time_name(std::string_view field) {
  return time_likeness(field) != TimeLikeness::none;
}

/// The width without the empty fields at the end, with which spreadsheets pad.
Index filled_width(const Records& records, Index record) {
  Index width = records.width(record);
  while (width > 0 && records.field(record, width - 1).empty()) --width;
  return width;
}

/// What a typical row of data is like.
struct RowPattern {
  Index width = 0;
  Index filled = 0;           // no row of the sample has anything beyond it
  std::vector<bool> numeric;  // [width] the column holds values rather than words
};

/// Records with a value, spread evenly over the file.
std::vector<Index> sample_rows(const Records& records) {
  std::vector<Index> sample;
  const Index parts = std::min(sample_size, records.size());
  for (Index part = 0; part < parts; ++part) {
    const Range local = even_part(records.size(), part, parts);
    for (Index record = local.end - 1; record >= local.begin; --record) {
      if (count_fields(records, record, is_value) == 0) continue;
      sample.push_back(record);
      break;
    }
  }
  return sample;
}

RowPattern find_shape(const Records& records, std::vector<Index> sample) {
  RowPattern shape;
  std::map<Index, Index> rows_of_width;
  for (const Index record : sample) {
    const Index width = records.width(record);
    if (++rows_of_width[width] > rows_of_width[shape.width]) shape.width = width;
  }
  std::erase_if(sample, [&](Index record) { return records.width(record) != shape.width; });
  for (Index column = 0; column < shape.width; ++column) {
    Index values = 0;
    Index words = 0;
    for (const Index record : sample) {
      values += is_value(records.field(record, column));
      words += is_word(records.field(record, column));
    }
    shape.numeric.push_back(values > 0 && values >= words);
    if (values + words > 0) shape.filled = column + 1;
  }
  return shape;
}

/// Whether the record is a header with one name more than `width`, for remarks that few rows have.
bool heads_remarks(const Records& records, Index record, Index width) {
  return filled_width(records, record) == width + 1 &&
         is_one_of(records.field(record, width), "comment comments note notes remark remarks");
}

bool fits(const Records& records, Index record, const RowPattern& shape) {
  return records.width(record) >= shape.filled && (filled_width(records, record) <= shape.width ||
                                                   heads_remarks(records, record, shape.width));
}

/// A header may have numbers for names ("time,1,2") and a row a stray word ("0,oops,2"), so the
/// first numeric cell decides. Only fractions under no time's name outweigh a word there.
bool begins_like_data(const Records& records, Index record, const RowPattern& shape) {
  for (Index column = 0; column < shape.width; ++column) {
    const std::string_view field = records.field(record, column);
    if (!shape.numeric[column] || is_missing(field)) continue;
    return is_value(field) ||
           (fits(records, record, shape) && count_fields(records, record, is_time_name) == 0 &&
            count_fields(records, record, is_fraction) > count_fields(records, record, is_name));
  }
  return false;
}

/// The first row that has the shape of most. Settings above a header may hold numbers too, so
/// other lines that begin like data count only if they are next to it.
Index find_first_row(const Records& records, const RowPattern& shape) {
  const Index lead = std::ranges::find(shape.numeric, true) - shape.numeric.begin();
  Index first = records.size();
  for (Index record = 0; record < records.size(); ++record) {
    if (begins_like_data(records, record, shape)) {
      first = std::min(first, record);
      if (fits(records, record, shape) && !is_word(records.field(record, lead))) break;
    } else if (fits(records, record, shape) && count_fields(records, record, is_value) == 0 &&
               count_fields(records, record, is_word) >= std::max<Index>(2, shape.filled - 1)) {
      first = records.size();
    }
  }
  return first;
}

/// A line of prose, perhaps padded to the width of the table.
bool is_caption(const Records& records, Index record, const RowPattern& shape) {
  return shape.filled > 1 && count_fields(records, record, is_filled) == 1 &&
         filled_width(records, record) < shape.filled;
}

/// Whether the record is the `model` row without its numbers. Prose has more words than an id.
bool is_bare_id(const Records& records, Index record, Index model, const RowPattern& shape) {
  const auto spaces = [](std::string_view field) { return std::ranges::count(field, ' '); };
  for (Index column = 0; column < shape.width; ++column) {
    const std::string_view field = records.field(record, column);
    if (is_missing(field)) continue;
    if (shape.numeric[column] || spaces(field) > spaces(records.field(model, column))) return false;
  }
  return records.width(record) == shape.width;
}

/// A spreadsheet's row of totals, unless the word is the id of the row above too.
bool is_summary(const Records& records, Index record) {
  constexpr std::array words = {"total", "totals", "sum", "mean", "average"};
  const std::string_view first = records.field(record, 0);
  return std::ranges::find(words, lower_case(first)) != words.end() &&
         records.field(record - 1, 0) != first;
}

/// The end of the body, above any footnotes and totals.
Index find_end(const Records& records, Index first_row, const RowPattern& shape, BareIds bare_ids) {
  Index end = records.size();
  for (Index last = end - 1; last > first_row; --last) {
    if (is_blank(records, last)) continue;
    const bool prose = !fits(records, last, shape) &&
                       (records.delimiter() == ' ' || count_fields(records, last, is_value) == 0);
    const bool footnote =
        !begins_like_data(records, last, shape) && (prose || is_caption(records, last, shape));
    const bool bare_id = bare_ids == BareIds::data && is_bare_id(records, last, first_row, shape);
    if ((!footnote || bare_id) && !is_summary(records, last)) break;
    end = last;
  }
  return end;
}

/// Of the records above the data that fit them, the one with the most names. Among equals, the
/// first to name a time (units follow a header), else the last (titles precede it).
std::optional<Index> find_header(const Records& records, Index first_row, const RowPattern& shape) {
  std::optional<Index> header;
  std::pair<Index, bool> best{0, false};
  for (Index record = 0; record < first_row; ++record) {
    if (!fits(records, record, shape) || is_blank(records, record) ||
        is_caption(records, record, shape)) {
      continue;
    }
    const std::pair rank{count_fields(records, record, is_name),
                         count_fields(records, record, is_time_name) > 0};
    if (rank > best || (rank == best && !rank.second)) {
      header = record;
      best = rank;
    } else if (count_fields(records, record, is_value) > 0) {
      best.second = false;  // what follows a setting is no row of units
    }
  }
  return header;
}

std::vector<std::string> names_in(const Records& records, Index record, Index width) {
  std::vector<std::string> names;
  for (Index column = 0; column < width; ++column) {
    names.emplace_back(records.field(record, column));
    std::ranges::replace(names.back(), '\n', ' ');
  }
  return names;
}

/// A header of the wrong width must not pass for a title.
void check_title(const Records& records, Index record, const RowPattern& shape,
                 const std::string& file) {
  const Index names = count_fields(records, record, is_name);
  const bool like_header =
      records.delimiter() == ' ' ? count_fields(records, record, is_time_name) > 0 : names > 1;
  if (like_header && !fits(records, record, shape)) {
    refuse(
        "{}, line {}: the header has {} fields, but the rows have {}. Give each column one name, "
        "in quotes if it holds the delimiter; or begin the line with # if it is a title.",
        file, records.line(record), records.width(record), shape.width);
  }
}

/// Drops the columns that a delimiter at the end of each line makes.
void drop_padding(const Records& records, const RowPattern& shape, Layout& layout) {
  Index width = shape.filled;
  for (Index record = layout.body.begin; record < layout.body.end; ++record) {
    if (records.width(record) == shape.width)
      width = std::max(width, filled_width(records, record));
  }
  while (std::ssize(layout.header) > width && layout.header.back().empty())
    layout.header.pop_back();
}

void check_widths(const Records& records, const Layout& layout, Index remarks,
                  const std::string& file) {
  const Index width = std::ssize(layout.header);
  for (Index record = layout.body.begin; record < layout.body.end; ++record) {
    const bool ragged =
        records.width(record) < width || filled_width(records, record) > width + remarks;
    if (ragged && !is_blank(records, record)) {
      refuse(
          "{}, line {}, column {}: the row has {} field(s), but the table has {}. Give it one "
          "field a column, with NaN for a missing value, or begin the line with # to skip it.",
          file, records.line(record), std::min(width, records.width(record)) + 1,
          records.width(record), width);
    }
  }
}

void report_skipped(const Records& records, Range skipped, std::string_view where,
                    const std::string& file, const Notify& notify) {
  while (skipped.size() > 0 && is_blank(records, skipped.begin)) ++skipped.begin;
  while (skipped.size() > 0 && is_blank(records, skipped.end - 1)) --skipped.end;
  if (skipped.size() == 0) return;
  notify(fmt::format("{}, line {}: skipped {} line(s) {}.", file, records.line(skipped.begin),
                     skipped.size(), where));
}

}  // namespace

bool is_blank(const Records& records, Index record) {
  for (Index column = 0; column < records.width(record); ++column) {
    if (!is_missing(records.field(record, column))) return false;
  }
  return true;
}

Layout find_layout(const Records& records, BareIds bare_ids, const std::string& file,
                   const Notify& notify) {
  if (records.size() == 0) refuse("{} is empty, or holds only comments. Check data.path.", file);
  const RowPattern shape = find_shape(records, sample_rows(records));

  Range body{find_first_row(records, shape), records.size()};
  if (body.size() == 0) {
    refuse("{} has no rows of numbers. It should be a table with a row for each time.", file);
  }
  body.end = find_end(records, body.begin, shape, bare_ids);
  const std::optional<Index> header = find_header(records, body.begin, shape);

  // Rows just above still belong to the body if they are blank, or have values but a bad start.
  const auto has_value = [&, first_row = body.begin](Index record) {
    return count_fields(records, record, is_value) > 0 ||
           (bare_ids == BareIds::data && is_bare_id(records, record, first_row, shape));
  };
  const Index top = header ? *header + 1 : 0;
  while (body.begin > top &&
         (is_blank(records, body.begin - 1) || (header && has_value(body.begin - 1)))) {
    --body.begin;
  }
  if (!header && body.begin > 0) check_title(records, body.begin - 1, shape, file);

  Layout layout{
      header ? names_in(records, *header, shape.width) : names_in_comments(records, shape.width),
      body};
  drop_padding(records, shape, layout);
  check_widths(records, layout, header && heads_remarks(records, *header, shape.width) ? 1 : 0,
               file);
  if (header && count_fields(records, *header, is_fraction) > 0 &&
      count_fields(records, *header, is_time_name) == 0) {
    notify(fmt::format("{}, line {}: taken for the header, although it has numbers.", file,
                       records.line(*header)));
  }
  report_skipped(records, {0, header.value_or(body.begin)}, "above the table", file, notify);
  if (header) report_skipped(records, {top, body.begin}, "below the header", file, notify);
  report_skipped(records, {body.end, records.size()}, "below the table", file, notify);
  return layout;
}

}  // namespace hsde
