#pragma once

#include "hsde/options.hpp"

namespace hsde {

/// Refuses the first value that is out of range, or at odds with another. What depends on the data,
/// and the name of a `kind`, is checked when the Plan is made. `data.path` may be empty.
void validate(const Options& options);

/// Whether the options say that the values are counts.
[[nodiscard]] bool expects_counts(const Options& options);

}  // namespace hsde
