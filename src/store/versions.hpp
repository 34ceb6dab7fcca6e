#pragma once

#include <string>
#include <utility>
#include <vector>

namespace hsde {

/// Names and versions: of hsde first, then of its build and its libraries.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> versions();

}  // namespace hsde
