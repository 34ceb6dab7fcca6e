#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hsde {

/// The candidate with the least edit distance from `word`, ignoring case; empty if there are none.
[[nodiscard]] std::string nearest(std::string_view word,
                                  const std::vector<std::string>& candidates);

/// Without the spaces, no-break spaces and tabs at either end.
[[nodiscard]] std::string_view trim(std::string_view text);

[[nodiscard]] std::string lower_case(std::string_view text);

/// Such as "a, b, c, d, e, and 3 more".
[[nodiscard]] std::string first_few(std::vector<std::string> items);

/// A cell or a name as a message shows it: in quotes, and cut short if it is long.
[[nodiscard]] std::string excerpt(std::string_view cell);

/// The items with commas between them, cut short if they are many.
[[nodiscard]] std::string list_briefly(std::vector<std::string> items);

}  // namespace hsde
