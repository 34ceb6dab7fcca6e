#pragma once

#include <string>
#include <vector>

#include "base/index.hpp"
#include "readers/table/records.hpp"

namespace hsde {

/// The names that the opening comments give `width` columns, in a legend or as a header. A column
/// without one has an empty name.
[[nodiscard]] std::vector<std::string> names_in_comments(const Records& records, Index width);

}  // namespace hsde
