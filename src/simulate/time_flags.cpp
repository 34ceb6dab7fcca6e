#include "simulate/time_flags.hpp"

#include <charconv>
#include <cmath>

#include "base/fail.hpp"
#include "data/dates.hpp"

namespace hsde {

void check_positive_time(std::string_view flag, std::optional<double> value) {
  if (value && !(*value > 0 && std::isfinite(*value))) {
    refuse("--{} is {}. Give a positive time, in the units of the data.", flag, *value);
  }
}

void check_duration(std::string_view flag, double duration, double typical_gap) {
  constexpr double max_gaps = 1e8;
  if (duration / typical_gap > max_gaps) {
    refuse("--{} asks for paths of {:.3g} typical gaps; the limit is {:.0e}. Lower it.", flag,
           duration / typical_gap, max_gaps);
  }
}

double parse_time(std::string_view flag, const std::string& text, bool dated,
                  const std::optional<std::string>& format) {
  if (!dated) {
    double time = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), time);
    if (error == std::errc{} && end == text.data() + text.size() && std::isfinite(time))
      return time;
    refuse(R"(--{} is "{}". Give a number, in the units of the data's times.)", flag, text);
  }
  if (format) {
    if (const auto time = DateReader::exactly(*format).read(text)) return *time;
  }
  std::optional<double> time;
  for (DateReader& reader : DateReader::candidates(text)) {
    const auto reading = reader.read(text);
    if (time && time != reading) {
      refuse(R"(--{} is "{}", which could be two dates. Write it as YYYY-MM-DD.)", flag, text);
    }
    time = reading;
  }
  if (!time)
    refuse(R"(--{} is "{}", but the data have dates. Write it as YYYY-MM-DD.)", flag, text);
  return *time;
}

}  // namespace hsde
