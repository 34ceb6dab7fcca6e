#pragma once

#include <cstddef>
#include <iterator>

namespace hsde {

using Index = std::ptrdiff_t;

/// The half-open range [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] Index size() const { return end - begin; }
  [[nodiscard]] bool contains(Index i) const { return begin <= i && i < end; }
};

/// Part `part` of [0, count) cut into `parts` nearly equal runs.
[[nodiscard]] inline Range even_part(Index count, Index part, Index parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

}  // namespace hsde
