#pragma once

#include "hsde/options.hpp"

namespace hsde {

/// Refuses the first value that is out of range, or at odds with another. What depends on the data,
/// and the name of a `kind`, is checked when the Plan is made. `data.path` may be empty. Unless it
/// `learns`, the model is a fitted one.
void validate(const Options& options, bool learns = true);

}  // namespace hsde
