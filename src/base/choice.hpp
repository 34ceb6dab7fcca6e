#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hsde {

[[noreturn]] void refuse_choice(std::string_view key, std::string_view name,
                                const std::vector<std::string>& names);

/// The value of the choice of the deck's `key` that is called `name`. An unknown name is refused,
/// with the known ones.
template <class Value>
[[nodiscard]] Value choose(std::string_view key, std::string_view name,
                           std::initializer_list<std::pair<std::string_view, Value>> choices) {
  std::vector<std::string> names;
  for (const auto& [choice, value] : choices) {
    if (choice == name) return value;
    names.emplace_back(choice);
  }
  refuse_choice(key, name, names);
}

}  // namespace hsde
