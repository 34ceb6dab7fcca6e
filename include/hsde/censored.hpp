#pragma once

#include <bit>
#include <cstdint>
#include <optional>

// A censored cell, such as "<0.05", is a NaN that carries its limit to ten digits. So it fits in
// any array of values, and is missing to whoever does not ask.

namespace hsde {

struct Limit {
  double value = 0;
  int side = -1;  ///< -1 if the cell lies below it, 1 if above
};

namespace detail {
inline constexpr int limit_bits = 45;  // then comes the side, and then the tag
inline constexpr std::uint64_t censored_tag = 0x1FFF6;
}  // namespace detail

[[nodiscard]] constexpr double censored(Limit limit) {
  constexpr int dropped = 64 - detail::limit_bits;
  const std::uint64_t bits = ((std::bit_cast<std::uint64_t>(limit.value) >> (dropped - 1)) + 1) / 2;
  const std::uint64_t head = 2 * detail::censored_tag + (limit.side > 0 ? 1 : 0);
  return std::bit_cast<double>(head << detail::limit_bits | bits);
}

/// None unless the cell is censored.
[[nodiscard]] constexpr std::optional<Limit> limit_of(double cell) {
  const auto bits = std::bit_cast<std::uint64_t>(cell);
  const std::uint64_t head = bits >> detail::limit_bits;
  if (head / 2 != detail::censored_tag) return {};
  return Limit{std::bit_cast<double>(bits << (64 - detail::limit_bits)), head % 2 == 1 ? 1 : -1};
}

}  // namespace hsde
