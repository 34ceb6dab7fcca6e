#pragma once

#include <string>

#include "inference/equations/equations.hpp"

namespace hsde {

/// For a person: an equation for each state, with the interval of each of its terms below it.
[[nodiscard]] std::string equations_text(const Equations& equations);

inline constexpr std::string_view equations_header = "state,term,coefficient,low,high,status";
/// A line for every term, also those that are not in the equations.
[[nodiscard]] std::string equations_lines(const Equations& equations);

}  // namespace hsde
