#pragma once

#include <string_view>

#include "readers/table/sources.hpp"

namespace hsde {

/// Why a column of numbers is no measurement, but a counter, a clock or an id. Empty if it may be
/// one.
[[nodiscard]] std::string_view bookkeeping_role(const Source& source, Index column);

}  // namespace hsde
