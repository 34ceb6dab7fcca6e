#include "base/spelling.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <limits>
#include <numeric>
#include <utility>

namespace hsde {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = std::exchange(row[j + 1], std::min({replaced, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

/// Of more than `most` items, the first `named` and a count of the rest.
std::string abridged(std::vector<std::string> items, std::size_t most, std::size_t named) {
  if (items.size() > most) {
    items[named] = fmt::format("and {} more", items.size() - named);
    items.resize(named + 1);
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

}  // namespace

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
  std::string best;
  std::size_t least = std::numeric_limits<std::size_t>::max();
  for (const auto& candidate : candidates) {
    const std::string name = lower_case(candidate);
    // A name is often typed without the unit that follows it.
    const bool lacks_unit = name.starts_with(lower_case(word) + ' ');
    const std::size_t distance = lacks_unit ? 1 : edit_distance(lower_case(word), name);
    if (distance < least) {
      least = distance;
      best = candidate;
    }
  }
  return best;
}

std::string_view trim(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\xC2\xA0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::string excerpt(std::string_view cell) {
  constexpr std::size_t longest = 60;
  std::size_t size = std::min({cell.size(), cell.find('\n'), longest});
  while (size > 0 && size < cell.size() && (cell[size] & 0xC0) == 0x80) --size;  // whole letters
  return fmt::format("\"{}{}\"", cell.substr(0, size), size < cell.size() ? "..." : "");
}

std::string first_few(std::vector<std::string> items) {
  return abridged(std::move(items), 5, 5);
}

std::string list_briefly(std::vector<std::string> items) {
  return abridged(std::move(items), 12, 11);
}

}  // namespace hsde
