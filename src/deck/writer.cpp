#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <concepts>

#include "deck/deck.hpp"
#include "deck/keys.hpp"

// toml++ is not used here: it sorts the keys, and prints 0.1 with seventeen digits.

namespace hsde {
namespace {

/// The TOML of any member; empty if it is unset.
struct Print {
  std::string operator()(std::integral auto value) const { return std::to_string(value); }

  std::string operator()(bool value) const { return value ? "true" : "false"; }

  std::string operator()(double value) const {
    const std::string shortest = fmt::to_string(value);
    // As an integer, -0 would lose its sign.
    return shortest == "-0" ? "-0.0" : shortest;
  }

  std::string operator()(const std::string& text) const {
    return quote(text, text.ends_with('\n'));
  }

  static std::string quote(const std::string& text, bool has_lines) {
    const std::string mark(has_lines ? 3 : 1, '"');
    std::string quoted = mark + (has_lines ? "\n" : "");
    for (const unsigned char byte : text) {
      if (byte == '"' || byte == '\\') quoted += '\\';
      if ((byte < ' ' && !(has_lines && byte == '\n')) || byte == '\x7f') {
        quoted += fmt::format("\\u{:04X}", byte);
      } else {
        quoted += static_cast<char>(byte);
      }
    }
    return quoted + mark;
  }

  std::string operator()(const std::filesystem::path& path) const { return (*this)(path.string()); }

  template <class T>
  std::string operator()(const std::optional<T>& value) const {
    return value ? (*this)(*value) : "";
  }

  template <class... T>
  std::string operator()(const std::variant<T...>& value) const {
    return std::visit(*this, value);
  }

  std::string operator()(const MissingMarks& marks) const {
    std::vector<std::variant<double, std::string>> all(marks.begin(), marks.end());
    all.insert(all.end(), marks.words.begin(), marks.words.end());
    return (*this)(all);
  }

  std::string operator()(const ParameterTable& parameters) const {
    std::vector<std::string> entries;
    for (const auto& [name, given] : parameters) {
      std::vector<std::string> parts;
      for (const auto& [key, value] :
           {std::pair{"start", given.start}, {"low", given.low}, {"high", given.high}}) {
        if (value) parts.push_back(fmt::format("{} = {}", key, (*this)(*value)));
      }
      entries.push_back(fmt::format("{} = {{ {} }}", quote(name, false), fmt::join(parts, ", ")));
    }
    return entries.empty() ? "" : fmt::format("{{ {} }}", fmt::join(entries, ", "));
  }

  template <class List, class = typename List::iterator>
  std::string operator()(const List& list) const {
    std::vector<std::string> items;
    items.reserve(list.size());
    for (const auto& item : list) items.push_back((*this)(item));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
};

std::string print(const Key& key) {
  return std::visit([](const auto* value) { return Print{}(*value); }, key.member);
}

struct Entry {
  std::string_view key;
  std::string value;
};

std::vector<Entry> entries_in_order(Options options) {
  Options defaults;
  const std::vector<Key> default_keys = keys_of(defaults);
  const std::vector<Key> keys = keys_of(options);
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    std::string value = print(keys[i]);
    // An empty list must be written where leaving it out would bring a default back.
    const bool unset =
        value.empty() || ((value == "[]" || value == R"("")") && print(default_keys[i]) == value);
    if (!unset) entries.push_back({keys[i].name, std::move(value)});
  }
  return entries;
}

}  // namespace

std::string write_deck(const Options& options) {
  std::string deck;
  std::string_view table;
  auto entries = entries_in_order(options);
  // A table's keys must stand together.
  std::map<std::string, std::size_t> place;
  for (const auto& entry : entries) place.emplace(table_of(entry.key), place.size());
  std::ranges::stable_sort(
      entries, {}, [&](const auto& entry) { return place.at(std::string(table_of(entry.key))); });
  for (const auto& [key, value] : entries) {
    if (table_of(key) != table) {
      table = table_of(key);
      deck += fmt::format("{}[{}]\n", deck.empty() ? "" : "\n", table);
    }
    deck += fmt::format("{} = {}\n", leaf_of(key), value);
  }
  // Better to fail now than when a finished run is opened.
  static_cast<void>(parse_deck(deck, "The options, written as a deck"));
  return deck;
}

std::map<std::string, std::string> deck_entries(const Options& options) {
  std::map<std::string, std::string> entries;
  for (auto& [key, value] : entries_in_order(options)) entries.emplace(key, std::move(value));
  return entries;
}

}  // namespace hsde
