#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace hsde::synthetic {

/// Each use has its own stream, so that changing the noise, say, leaves times and paths alone.
enum class Purpose : std::uint64_t { times, path, noise };

/// Philox numbers that depend on nothing but the seed, the trial and their purpose.
class RandomStream {
 public:
  RandomStream(std::int64_t seed, std::int64_t trial, Purpose purpose);

  /// In (0, 1].
  [[nodiscard]] double uniform();
  [[nodiscard]] double normal();

 private:
  using Block = std::array<std::uint64_t, 2>;

  [[nodiscard]] Block next_block();

  Block key_;
  Purpose purpose_;
  std::uint64_t blocks_ = 0;
  std::optional<double> spare_normal_;
};

}  // namespace hsde::synthetic
