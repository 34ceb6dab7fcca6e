#include "readers/table/row_rules.hpp"

#include <algorithm>
#include <cmath>

#include "data/timeline.hpp"

namespace hsde {
namespace {

/// Why values cannot go with an exposure that is not positive and finite; empty if they can.
std::string objection_to(double exposure, std::span<const double> values) {
  const auto is_void = [&](double value) {
    return std::isnan(value) || (value == 0 && exposure == 0);
  };
  if (std::ranges::all_of(values, is_void)) return {};
  return fmt::format(
      "the row has {}, but its exposure is {}. Give it a positive one, or remove its values.",
      exposure == 0 ? "counts" : "values",
      std::isnan(exposure) ? "missing" : fmt::format("{}", exposure));
}

}  // namespace

std::optional<Flaw> RowRules::apply(std::span<double> values, double time,
                                    std::optional<double> exposure) const {
  for (double& value : values) value = unless_marked_missing(value, *options_);
  if (exposure) exposure = unless_marked_missing(*exposure, *options_);
  if (exposure && !(*exposure > 0 && std::isfinite(*exposure))) {
    std::string objection = objection_to(*exposure, values);
    if (!objection.empty() && is_in_windows(time, *options_)) return Flaw{{}, std::move(objection)};
    std::ranges::fill(values, NAN);
  }
  for (Index d = 0; d < std::ssize(values); ++d) {
    const bool accepted = transform_.accepts(values[d]);
    if (!accepted && is_in_windows(time, *options_))
      return Flaw{d, transform_.objection(values[d])};
    values[d] = accepted ? transform_.apply(values[d]) : NAN;
  }
  return {};
}

}  // namespace hsde
