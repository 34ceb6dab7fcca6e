#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "hsde/options.hpp"

// What the values of the options mean, and whether they go together.

namespace hsde {

/// Refuses the first value that is out of range, or at odds with another. What depends on the data,
/// and the name of a `kind`, is checked when the Plan is made. `data.path` may be empty.
void validate(const Options& options);

/// Whether the options say that the values are counts.
[[nodiscard]] bool expects_counts(const Options& options);

/// Whether `name`, such as "drift.matrix", or its table is in `model.fixed`.
[[nodiscard]] inline bool is_fixed(const ModelOptions& options, std::string_view name) {
  return std::any_of(options.fixed.begin(), options.fixed.end(), [&](const std::string& fixed) {
    return name == fixed || name.starts_with(fixed + ".");
  });
}

[[nodiscard]] inline bool pins_terms(const DriftOptions& drift) {
  return !drift.fixed_terms.empty() || !drift.excluded_terms.empty();
}

}  // namespace hsde
