#include "data/names.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "base/spelling.hpp"

namespace hsde {
namespace {

std::optional<Index> place_of_end(std::string_view end, const std::vector<std::string>& names) {
  if (const auto place = place_of(end, names)) return place;
  Index number = 0;
  const char* const stop = std::from_chars(end.data(), end.data() + end.size(), number).ptr;
  if (stop != end.data() + end.size() || number < 1 || number > std::ssize(names)) return {};
  return number - 1;
}

std::optional<Range> range_of(const Column& column, const std::vector<std::string>& names) {
  const auto* text = std::get_if<std::string>(&column);
  const std::size_t colon = text != nullptr ? text->find(':') : std::string::npos;
  if (colon == std::string::npos || place_of(*text, names)) return {};
  const auto first = place_of_end(trim(std::string_view(*text).substr(0, colon)), names);
  const auto last = place_of_end(trim(std::string_view(*text).substr(colon + 1)), names);
  if (!first || !last) return {};
  if (*last < *first) {
    refuse("data.channels has the range {}, which runs backwards. Swap its ends.", excerpt(*text));
  }
  return Range{*first, *last + 1};
}

}  // namespace

std::optional<Index> place_of(std::string_view name, const std::vector<std::string>& names) {
  const auto exact = std::ranges::find(names, name);
  if (exact != names.end()) return exact - names.begin();
  const auto is_alike = [wanted = lower_case(name)](const std::string& other) {
    return lower_case(other) == wanted;
  };
  if (std::ranges::count_if(names, is_alike) != 1) return {};
  return std::ranges::find_if(names, is_alike) - names.begin();
}

Index find_place(const Column& column, const std::vector<std::string>& names,
                 std::string_view source, std::string_view noun, std::string_view key) {
  if (const int* number = std::get_if<int>(&column)) {
    if (*number >= 1 && *number <= std::ssize(names)) return *number - 1;
    refuse("{} has no {} {}. In {}, count from 1 to {}.", source, noun, *number, key, names.size());
  }
  const auto& name = std::get<std::string>(column);
  if (const auto place = place_of(name, names)) return *place;
  refuse(R"({} has no {} "{}" for {}. Did you mean "{}"?)", source, noun, name, key,
         nearest(name, names));
}

std::vector<Column> expand_ranges(const std::vector<Column>& columns,
                                  const std::vector<std::string>& names) {
  std::vector<Column> expanded;
  for (const Column& column : columns) {
    if (const auto range = range_of(column, names)) {
      expanded.insert(expanded.end(), names.begin() + range->begin, names.begin() + range->end);
    } else {
      expanded.push_back(column);
    }
  }
  return expanded;
}

void mention_lookalikes(const std::vector<std::string>& names, std::string_view file,
                        std::string_view noun, const Notify& notify) {
  std::unordered_map<std::string, std::string_view> first_of;
  for (const std::string& name : names) {
    std::string gist = lower_case(name);
    std::erase_if(
        gist, [](char c) { return std::string_view(" \u00A0").find(c) != std::string_view::npos; });
    if (gist.ends_with('.')) gist.pop_back();
    const auto [entry, is_new] = first_of.try_emplace(std::move(gist), name);
    if (is_new) continue;
    notify(fmt::format("{}: {} and {} are separate {}s. If they are one, spell them alike.", file,
                       excerpt(entry->second), excerpt(name), noun));
    return;
  }
}

}  // namespace hsde
