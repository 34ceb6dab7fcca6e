#pragma once

#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace hsde {

/// A time as results show it: the shortest exact number, or an ISO date (and time of day, unless it
/// is midnight) if it is `dated`, in days since 1970-01-01.
[[nodiscard]] std::string format_time(double time, bool dated);

/// The clock of dates that are whole months apart, such as monthly, quarterly or yearly ones.
class MonthlyClock {
 public:
  static constexpr double mean_days = 365.2425 / 12;

  /// None unless all `dates` have one time of day, and one day of the month or else its last.
  [[nodiscard]] static std::optional<MonthlyClock> of(std::span<const double> dates);

  [[nodiscard]] double after(double time, int months) const;

 private:
  explicit MonthlyClock(bool at_ends) : at_ends_(at_ends) {}

  bool at_ends_;
};

/// Reads dates that are written in one way, as days since 1970-01-01. A time with an offset from
/// UTC is converted to UTC.
class DateReader {
 public:
  /// Reads exactly `format`, as in strptime. The month and the day default to the first.
  /// Knows %f after %S, %s for seconds since 1970, and %q for a quarter.
  [[nodiscard]] static DateReader exactly(const std::string& format);

  /// A reader for each common way to write a day that `example` could be in. Each takes any usual
  /// time of day after the day. By default "01/02/03" is not of the year 1 or 3.
  [[nodiscard]] static std::vector<DateReader> candidates(std::string_view example,
                                                          int least_year = 1000);

  [[nodiscard]] std::optional<double> read(std::string_view text);

  /// The format that matched last.
  [[nodiscard]] const std::string& format() const { return formats_.front(); }

 private:
  DateReader(std::vector<std::string> formats, int least_year);

  [[nodiscard]] std::optional<double> read_as(std::string_view cell, const std::string& given);

  std::vector<std::string> formats_;
  int least_year_;
  std::istringstream stream_;  // kept, since making one costs more than reading a date
};

}  // namespace hsde
