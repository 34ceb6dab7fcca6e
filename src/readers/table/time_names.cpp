#include "readers/table/time_names.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/spelling.hpp"
#include "readers/table/cell.hpp"

namespace hsde {

TimeLikeness time_likeness(std::string_view name) {
  constexpr std::array plain = {"time", "times", "date", "dates", "datetime", "timestamp"};
  constexpr std::array loose = {"t",   "year", "years", "month", "months",  "week",   "weeks",
                                "day", "days", "hour",  "hours", "minutes", "seconds"};
  const auto among = [](const auto& words, std::string_view word) {
    return std::ranges::find(words, word) != words.end();
  };

  const std::string without_unit = lower_case(trim(name.substr(0, name.find_first_of("(["))));
  if (among(plain, without_unit)) return TimeLikeness::plain;
  if (among(loose, without_unit)) return TimeLikeness::loose;
  for (std::string_view rest = without_unit; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find_first_of(" _-./"));
    if (among(plain, word)) return TimeLikeness::loose;
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return TimeLikeness::none;
}

}  // namespace hsde
