#include "data/dates.hpp"

// Through the locale of a newer libstdc++, date.h reads PM as AM.
#define ONLY_C_LOCALE 1
#include <date/date.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cmath>
#include <locale>
#include <utility>

namespace hsde {
namespace {

using Days = std::chrono::duration<double, date::days::period>;

constexpr double days_in_calendar = 1e7;  // date::year has 16 bits

constexpr std::array day_formats = {"%Y-%m-%d", "%Y/%m/%d",  "%Y.%m.%d", "%Y%m%d",   "%d.%m.%Y",
                                    "%d/%m/%Y", "%m/%d/%Y",  "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y",
                                    "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%Y-%m",    "%Y/%m",
                                    "%b %Y",    "%Y %b",     "%Y-%b",    "%Y-%b-%d", "%Y DAY %j",
                                    "%Y Q%q",   "%YQ%q",     "%Y-Q%q",   "Q%q %Y",   "Q%q-%Y"};
constexpr std::array clock_formats = {"T%H:%M:%S",    " %H:%M:%S", "T%H:%M",  " %H:%M",
                                      " %I:%M:%S %p", " %I:%M %p", "T%H%M%S", " %H.%M.%S"};
constexpr std::array zone_formats = {"", "Z", " UTC", " %Ez", " %z"};

date::year_month_day day_of(double time) {
  return date::sys_days(date::days(
      static_cast<int>(std::floor(std::clamp(time, -days_in_calendar, days_in_calendar)))));
}

/// Whether a minus after the time of day lacks the digits of an offset, on which date.h overflows.
bool has_broken_offset(std::string_view text, std::string_view format) {
  if (format.find('z') == format.npos) return false;
  const std::size_t digits = format.find("%z") == format.npos ? 1 : 2;
  for (std::size_t minus = text.find('-', text.find_first_of(":T")); minus != text.npos;
       minus = text.find('-', minus + 1)) {
    if (std::min(text.find_first_not_of("0123456789", minus + 1), text.size()) <= minus + digits) {
      return true;
    }
  }
  return false;
}

void replace_code(std::string& format, std::string_view code, std::string_view by) {
  if (const std::size_t at = format.find(code); at != format.npos)
    format.replace(at, code.size(), by);
}

/// As date.h needs it: its %S takes any fraction, and it ignores %p beside %H.
std::string in_known_codes(std::string format) {
  for (const char* fraction : {"%S.%f", "%S,%f"}) replace_code(format, fraction, "%S");
  replace_code(format, "%s.%f", "%s");
  if (format.find("%p") == format.npos) return format;
  replace_code(format, "%T", "%H:%M:%S");
  replace_code(format, "%R", "%H:%M");
  replace_code(format, "%H", "%I");
  return format;
}

/// All letters but those of the codes.
std::string in_capitals(std::string_view text) {
  std::string capitals(text);
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '%') {
      at += text.substr(at + 1).find_first_of("EO0123456789") == 0 ? 2 : 1;
    } else {
      capitals[at] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[at])));
    }
  }
  return capitals;
}

}  // namespace

std::string format_time(double time, bool dated) {
  if (!dated || !(std::abs(time) < days_in_calendar)) return fmt::format("{}", time);
  const date::sys_time<std::chrono::milliseconds> instant(
      std::chrono::round<std::chrono::milliseconds>(Days(time)));
  const auto midnight = std::chrono::floor<date::days>(instant);
  const date::year_month_day day(midnight);
  const date::hh_mm_ss clock(instant - midnight);
  std::string text =
      fmt::format("{:04}-{:02}-{:02}", int{day.year()}, unsigned{day.month()}, unsigned{day.day()});
  if (instant == midnight) return text;
  text += fmt::format("T{:02}:{:02}:{:02}", clock.hours().count(), clock.minutes().count(),
                      clock.seconds().count());
  const auto milliseconds = clock.subseconds().count();
  return milliseconds == 0 ? text : fmt::format("{}.{:03}", text, milliseconds);
}

std::optional<MonthlyClock> MonthlyClock::of(std::span<const double> dates) {
  const auto is_last = [](double time) { return day_of(time + 1).day() == date::day(1); };
  const auto is_alike = [&](double time) { return day_of(time).day() == day_of(dates[0]).day(); };
  const auto is_whole = [&](double time) {
    return std::abs(std::remainder(time - dates[0], 1)) < 1e-7;
  };
  if (!std::ranges::all_of(dates, is_whole)) return {};
  if (std::ranges::all_of(dates, is_last)) return MonthlyClock(true);
  if (std::ranges::all_of(dates, is_alike)) return MonthlyClock(false);
  return {};
}

double MonthlyClock::after(double time, int months) const {
  const date::year_month_day later = day_of(time) + date::months(months);
  const date::sys_days day = at_ends_ || !later.ok()
                                 ? date::sys_days(later.year() / later.month() / date::last)
                                 : date::sys_days(later);
  return day.time_since_epoch().count() + (time - std::floor(time));
}

DateReader::DateReader(std::vector<std::string> formats, int least_year)
    : formats_(std::move(formats)), least_year_(least_year) {
  stream_.imbue(std::locale::classic());
}

DateReader DateReader::exactly(const std::string& format) {
  return {{in_known_codes(format)}, 0};
}

std::vector<DateReader> DateReader::candidates(std::string_view example, int least_year) {
  std::vector<DateReader> readers;
  for (const std::string day : day_formats) {
    std::vector<std::string> formats{day};
    for (const char* clock : clock_formats) {
      for (const char* zone : zone_formats) formats.push_back(day + clock + zone);
    }
    DateReader reader(std::move(formats), least_year);
    if (reader.read(example)) readers.push_back(std::move(reader));
  }
  return readers;
}

std::optional<double> DateReader::read(std::string_view text) {
  for (auto format = formats_.begin(); format != formats_.end(); ++format) {
    if (const auto days = read_as(text, *format)) {
      std::rotate(formats_.begin(), format, format + 1);  // the next row is likely the same
      return days;
    }
  }
  return {};
}

std::optional<double> DateReader::read_as(std::string_view cell, const std::string& given) {
  if (given == "%s") {
    double seconds = NAN;
    const char* const end = cell.data() + cell.size();
    if (std::from_chars(cell.data(), end, seconds).ptr != end || !std::isfinite(seconds)) return {};
    return Days(std::chrono::duration<double>(seconds)).count();
  }
  std::string text = in_capitals(cell);
  std::string format = in_capitals(given);
  replace_code(format, "%q", "%m");
  if (has_broken_offset(text, format)) return {};
  // The seconds may have a decimal comma.
  const std::size_t comma = text.rfind(',');
  if (comma != text.npos && comma > 5 && text[comma - 3] == ':' && text[comma - 6] == ':' &&
      format.find("%S,") == format.npos) {
    text[comma] = '.';
  }
  stream_.clear();
  stream_.str(text);
  date::fields<std::chrono::nanoseconds> fields;
  std::chrono::minutes offset{0};
  date::from_stream(stream_, format.c_str(), fields, static_cast<std::string*>(nullptr), &offset);
  if (stream_.fail() || stream_.rdbuf()->in_avail() > 0) return {};

  // What the format does not mention comes back as 0, and so does a literal 00.
  const auto mentions = [&format](std::string_view code) {
    return format.find(code) != format.npos;
  };
  const bool has_day = fields.ymd.day().ok() || mentions("%d") || mentions("%F");
  const bool has_month = fields.ymd.month().ok() || mentions("%m") || has_day;
  date::month month = has_month ? fields.ymd.month() : date::January;
  if (given.find("%q") != given.npos) month = date::month(3 * unsigned{month} - 2);
  const date::year_month_day day(fields.ymd.year(), month,
                                 has_day ? fields.ymd.day() : date::day(1));
  // Loggers end a day with 24:00.
  const bool in_day =
      fields.tod.in_conventional_range() || fields.tod.to_duration() == date::days(1);
  if (!day.ok() || day.year() < date::year(least_year_) || !in_day) return {};
  return date::sys_days(day).time_since_epoch().count() +
         Days(fields.tod.to_duration() - offset).count();
}

}  // namespace hsde
