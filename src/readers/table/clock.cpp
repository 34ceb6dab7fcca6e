#include "readers/table/clock.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "data/dates.hpp"
#include "readers/table/cell.hpp"

namespace hsde {
namespace {

enum Part : std::size_t { year, quarter, month, day, hour, minute, second, part_count };

struct PartName {
  Part part;
  std::string_view words;
  double least, most;
};
constexpr PartName year_name{year, "year yr yy yyyy", 1000, 9999};
constexpr PartName quarter_name{quarter, "quarter qtr", 1, 4};
constexpr PartName month_name{month, "month mon mo mm", 1, 12};
constexpr PartName day_name{day, "day dd dy", 1, 31};
constexpr PartName day_of_year_name{day, "day doy yday jday day_of_year julian_day", 1, 366};
constexpr PartName hour_name{hour, "hour hr hh hhmm", 0, 2400};
constexpr PartName minute_name{minute, "minute min mn mm", 0, 59};
constexpr PartName second_name{second, "second sec ss", 0, 60};
constexpr std::array part_names = {year_name,        quarter_name, month_name,  day_name,
                                   day_of_year_name, hour_name,    minute_name, second_name};

/// "min" and "mm" are also measurements, so the first cell must fit as well as the name.
bool holds_part(const Table& table, Index column, const PartName& name) {
  if (!is_one_of(table.name(column), name.words)) return false;
  const std::string_view cell = table.cell(0, column);
  const auto number = parse_number(cell, table.decimal_mark());
  if (!number) return name.part == month ? is_word(cell) : name.part == quarter && cell.size() == 2;
  return name.least <= *number && *number <= name.most &&
         (name.part == second || *number == std::floor(*number));
}

/// Writes the parts in a row as one date. A whole date stands in for the year, and a time of day
/// for the hour.
class DateParts {
 public:
  DateParts(const Table& table, const std::vector<Index>& columns) : table_(&table) {
    std::size_t next = year;
    for (const Index column : columns) {
      const auto* const named = std::ranges::find_if(part_names, [&](const PartName& name) {
        return !of_[name.part] && is_one_of(table.name(column), name.words) &&
               (name.part != month || !of_[hour]);
      });
      const bool is_clock = next > year && looks_like_clock(table.cell(0, column));
      const bool is_date = !is_clock && looks_like_date(table.cell(0, column));
      const std::size_t part =
          is_clock ? hour : (is_date ? year : (named != part_names.end() ? named->part : next));
      if (part == part_count || of_[part]) {
        refuse("{}: {} is no further part of a date. Check data.time, or set data.time_format.",
               table.file(), excerpt(table.name(column)));
      }
      of_[part] = column;
      next = is_date ? hour : std::max<std::size_t>(month, part + 1);
    }
    if (!of_[year] && (!of_[day] || of_[month] || of_[quarter])) {
      refuse("{}: data.time has no year. List its column too.", table.file());
    }
    for (Index row = 0; of_[hour] && !of_[minute] && !hhmm_ && row < table.rows(); ++row) {
      hhmm_ = parse_whole_number(table.cell(row, *of_[hour]), '.') > 24;
    }
  }

  /// Without a year, days are only counted: the column of those, which `text` leaves out.
  [[nodiscard]] std::optional<Index> day_count() const {
    return of_[year] ? std::nullopt : of_[day];
  }

  [[nodiscard]] std::string text(Index row) const {
    const auto cell = [&](Part part, std::string_view before) {
      if (!of_[part]) return std::string();
      std::string_view given = table_->cell(row, *of_[part]);
      if (part == quarter && given.find_first_of("Qq") == 0) given.remove_prefix(1);
      const auto whole = parse_whole_number(given, table_->decimal_mark());
      if (!whole) return fmt::format("{}{}", before, given);
      if (part == hour && hhmm_) return fmt::format(" {}:{}", *whole / 100, *whole % 100);
      return fmt::format("{}{}{}", before, *whole, part == hour && !of_[minute] ? ":0" : "");
    };
    const std::string date = day_count() ? "1970-01-01"
                                         : cell(year, "") + cell(quarter, " Q") + cell(month, "-") +
                                               cell(day, of_[month] ? "-" : " day ");
    return date + cell(hour, " ") + cell(minute, ":") + cell(second, ":");
  }

 private:
  const Table* table_;
  std::array<std::optional<Index>, part_count> of_{};
  bool hhmm_ = false;
};

[[noreturn]] void refuse_time(const Table& table, Index row, const std::vector<Index>& columns,
                              std::string_view objection) {
  refuse("{}: {} {}", table.where(row, columns[0]), excerpt(joined_cells(table, row, columns)),
         objection);
}

std::vector<double> read_numbers(const Table& table, Index column) {
  std::vector<double> times(table.rows(), NAN);
  for (Index row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.cell(row, column);
    if (is_missing(cell)) continue;
    if (looks_like_number(cell)) times[row] = table.number(row, column);
    if (!looks_like_number(cell) || std::isinf(times[row])) {
      refuse_time(table, row, {column},
                  "is not a time. Write a finite number or a date such as 2024-01-31 12:00, name "
                  "another column in data.time, or describe the dates in data.time_format.");
    }
  }
  return times;
}

/// Every reader that can read all the rows must read them alike.
std::vector<double> read_dates(const Table& table, const std::vector<Index>& columns,
                               std::vector<DateReader> readers, const DateParts* parts = nullptr) {
  std::vector<double> best;
  std::string format = readers.empty() ? "" : readers.front().format();
  for (DateReader& reader : readers) {
    std::vector<double> times;
    for (Index row = 0; row < table.rows(); ++row) {
      const std::string text = joined_cells(table, row, columns);
      const auto days =
          text.empty() ? NAN : reader.read(parts != nullptr ? parts->text(row) : text);
      if (!days) break;
      times.push_back(*days);
    }
    const auto alike = [](double a, double b) { return a == b || std::isnan(a); };
    const Index agreed = std::ranges::mismatch(times, best, alike).in1 - times.begin();
    if (std::ssize(times) == table.rows() && times.size() == best.size() && agreed < table.rows()) {
      // The format is that of the date with its minutes, which a column of hours lacks.
      const bool in_hours =
          parts != nullptr && joined_cells(table, agreed, columns).find(':') == std::string::npos;
      const auto shown = [&](const std::string& f) {
        return in_hours ? f.substr(0, f.find(':')) : f;
      };
      refuse_time(table, agreed, columns,
                  fmt::format("could have the day or the month first. Set data.time_format to "
                              "\"{}\" or \"{}\".",
                              shown(format), shown(reader.format())));
    }
    if (times.size() > best.size()) {
      best = std::move(times);
      format = reader.format();
    }
  }
  if (std::ssize(best) < table.rows()) {
    refuse_time(table, std::ssize(best), columns,
                fmt::format("is not a date in {}. Correct it, or describe the dates in "
                            "data.time_format, such as \"%d/%m/%y %H:%M\".",
                            format.empty() ? "a known format with a four-digit year"
                                           : fmt::format("the format \"{}\"", format)));
  }
  return best;
}

Times read_parts(const Table& table, const std::vector<Index>& columns, Index top) {
  const DateParts parts(table, columns);
  Times times{read_dates(table, columns, DateReader::candidates(parts.text(top)), &parts),
              !parts.day_count()};
  for (Index row = 0; !times.dated && row < table.rows(); ++row) {
    times.values[row] += table.finite_number(row, *parts.day_count());
  }
  return times;
}

bool is_digits(std::string_view cell, std::size_t count) {
  return cell.size() == count && cell.find_first_not_of("0123456789") == cell.npos;
}

/// Dates without separators are also numbers, and only the name of the column can tell.
bool holds_dates(const Table& table, Index column, Index row = 0) {
  const std::string_view cell = table.cell(row, column);
  return looks_like_date(cell) ||
         (is_digits(cell, 8) && lower_case(table.name(column)).find("date") != std::string::npos);
}

}  // namespace

std::string joined_cells(const Table& table, Index row, const std::vector<Index>& columns) {
  std::string text;
  for (const Index column : columns) {
    if (is_missing(table.cell(row, column))) return {};
    (text += text.empty() ? "" : " ") += table.cell(row, column);
  }
  return text;
}

std::vector<Index> find_date_parts(const Table& table, const std::vector<Index>& columns) {
  std::vector<Index> parts;
  const auto is_free = [&](Index column) { return std::ranges::count(parts, column) == 0; };
  const auto take = [&](const std::function<bool(Index)>& test) {
    const auto found =
        std::ranges::find_if(columns, [&](Index c) { return is_free(c) && test(c); });
    if (found != columns.end()) parts.push_back(*found);
    return found != columns.end();
  };
  const auto take_part = [&](const PartName& name) {
    return take([&](Index column) { return holds_part(table, column, name); });
  };
  const auto is_plain = [&](Index c) {
    return time_likeness(table.name(c)) == TimeLikeness::plain;
  };
  const auto is_date = [&](Index c) {
    return holds_dates(table, c) && !looks_like_clock(table.cell(0, c));
  };
  // A time of day under another name, such as that of sunrise, counts only if days repeat.
  const auto is_time_of_day = [&](Index column) {
    if (!looks_like_clock(table.cell(0, column))) return false;
    bool wanted =
        !table.is_named(column) || time_likeness(table.name(column)) != TimeLikeness::none;
    for (Index row = 1; !wanted && column == parts.back() + 1 && row < table.rows(); ++row) {
      wanted = joined_cells(table, row, parts) == joined_cells(table, row - 1, parts);
    }
    return wanted;
  };

  bool has_day = false;
  if (take([&](Index c) { return is_plain(c) && is_date(c); }) ||
      (std::ranges::count_if(columns, is_date) == 1 && take(is_date))) {
    has_day = table.cell(0, parts[0]).find(':') == std::string_view::npos;
  } else if (take_part(year_name)) {
    has_day = take_part(month_name) ? take_part(day_name)
                                    : !take_part(quarter_name) && take_part(day_of_year_name);
  }
  if (has_day && !take(is_time_of_day) && take_part(hour_name) && take_part(minute_name)) {
    take_part(second_name);
  }
  const bool has_rival =
      std::ranges::any_of(columns, [&](Index c) { return is_free(c) && is_plain(c); });
  return parts.size() < 2 || has_rival ? std::vector<Index>() : parts;
}

bool is_calendar_column(const Table& table, Index column) {
  return std::ranges::any_of(part_names,
                             [&](const PartName& name) {
                               return name.part <= hour && holds_part(table, column, name);
                             }) &&
         !is_one_of(table.name(column), "mm hr dd dy");  // rain, a heart rate, a wind's direction
}

Times read_times(const Table& table, const std::vector<Index>& columns,
                 const std::optional<std::string>& format, const Notify& notify) {
  if (format) {
    std::vector<DateReader> given;
    given.push_back(DateReader::exactly(*format));
    return {read_dates(table, columns, std::move(given)), true};
  }
  Index top = 0;
  while (top + 1 < table.rows() && joined_cells(table, top, columns).empty()) ++top;
  if (columns.size() > 1) return read_parts(table, columns, top);

  const Index column = columns[0];
  const std::string_view first = table.cell(top, column);
  if (holds_dates(table, column, top)) {
    return {read_dates(table, columns, DateReader::candidates(first)), true};
  }
  const bool named_date = lower_case(table.name(column)).find("date") != std::string::npos;
  if (named_date && (is_digits(first, 6) || is_digits(first, 12) || is_digits(first, 14))) {
    refuse_time(table, top, columns,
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

}  // namespace hsde
