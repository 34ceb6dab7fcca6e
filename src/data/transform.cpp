#include "data/transform.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/cell_value.hpp"
#include "base/fail.hpp"

namespace hsde {

double unless_marked_missing(double value, const DataOptions& options) {
  // A file may hold its numbers in single precision.
  const auto marks = [value](double mark) {
    return value == mark || (std::abs(mark) <= FLT_MAX && value == static_cast<float>(mark));
  };
  return std::ranges::any_of(options.missing, marks) ? NAN : value;
}

Transform::Transform(const std::string& name) {
  if (name == "log") {
    kind_ = Kind::log;
  } else if (name == "log1p") {
    kind_ = Kind::log1p;
  } else if (name != "none") {
    refuse("data.transform is \"{}\", but must be \"none\", \"log\" or \"log1p\".", name);
  }
}

bool Transform::accepts(double cell) const {
  const double value = number_in(cell);
  const bool too_low = (kind_ == Kind::log && value <= 0) || (kind_ == Kind::log1p && value <= -1);
  return !too_low && !std::isinf(value);
}

std::string Transform::objection(double cell) const {
  const double value = number_in(cell);
  if (std::isinf(value)) return std::string(infinite_value);
  return fmt::format(
      "{} is not above {}, as data.transform = \"{}\" needs. Set it to \"{}\", leave the row or "
      "the channel out with data.windows or data.channels, or if it means a missing value, set "
      "data.missing = [{}].",
      value, kind_ == Kind::log ? 0 : -1, kind_ == Kind::log ? "log" : "log1p",
      value > -1 ? "log1p" : "none", value);
}

double Transform::apply(double cell) const {
  if (kind_ == Kind::none) return cell;
  return map_cell(cell, [&](double x) { return kind_ == Kind::log ? std::log(x) : std::log1p(x); });
}

double Transform::undo(double cell) const {
  if (kind_ == Kind::none) return cell;
  return map_cell(cell, [&](double x) { return kind_ == Kind::log ? std::exp(x) : std::expm1(x); });
}

}  // namespace hsde
