#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "hsde/options.hpp"

namespace hsde {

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
