#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hsde {

/// One choice of a deck's key, such as a kind of drift with the function that makes it.
template <class Value>
struct Choice {
  std::string_view name;
  Value value;
};

[[noreturn]] void refuse_choice(std::string_view key, std::string_view name,
                                const std::vector<std::string>& names);

/// The value of the Choice called `name`. An unknown name is refused, with the known ones.
template <class Choices>
[[nodiscard]] auto choose(const Choices& choices, std::string_view name, std::string_view key) {
  std::vector<std::string> names;
  for (const auto& choice : choices) {
    if (choice.name == name) return choice.value;
    names.emplace_back(choice.name);
  }
  refuse_choice(key, name, names);
}

}  // namespace hsde
