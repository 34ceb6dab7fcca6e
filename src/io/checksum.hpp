#pragma once

#include <cstdint>
#include <cstring>
#include <span>

#include "base/index.hpp"

namespace hsde {

/// The sum, modulo 2^64, of a hash of each 8-byte word and its position, which starts at
/// `first_word`. The checksums of the pieces of an array add up to that of the whole, so it does
/// not depend on the ranks. Any change within one word changes it.
[[nodiscard]] inline std::uint64_t checksum(std::span<const std::byte> bytes,
                                            Index first_word = 0) {
  std::uint64_t total = 0;
  auto position = static_cast<std::uint64_t>(first_word);
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    std::uint64_t word = 0;
    if (at + 8 <= bytes.size()) {
      std::memcpy(&word, &bytes[at], 8);
    } else {
      std::memcpy(&word, &bytes[at], bytes.size() - at);
    }
    // The SplitMix64 mixer, which is one to one.
    word += ++position * 0x9e3779b97f4a7c15U;
    word = (word ^ (word >> 30U)) * 0xbf58476d1ce4e5b9U;
    word = (word ^ (word >> 27U)) * 0x94d049bb133111ebU;
    total += word ^ (word >> 31U);
  }
  return total;
}

}  // namespace hsde
