#pragma once

#include <array>
#include <cstdint>

#include "base/batch.hpp"

// Random numbers are a pure function (Philox) of what they are for. No generator has a state, so
// nothing depends on which rank or lane draws, and a checkpoint stores none.

namespace hsde {

/// Draws for different purposes are independent. The values are part of what a seed means.
enum class Purpose : std::uint8_t {
  weights = 0,
  minibatch = 1,
  time = 2,
  coefficients = 3,
  scoring = 4,
  initial_state = 5,
  increment = 6,
  resampling = 7,
  weight_noise = 15,
};

/// Steps from here on belong to the estimates made after training.
inline constexpr std::int64_t first_report_step = std::int64_t{1} << 31;

/// Uniform in (0, 1).
[[nodiscard]] double uniform(std::int64_t seed, Purpose purpose, std::int64_t step, Index unit = 0);

/// The draws of a batch. A lane's are keyed by (seed, step, its unit, its sample).
template <class T>
struct Draws {
  std::int64_t seed = 0;
  std::int64_t step = 0;
  std::array<std::uint32_t, lanes<T>> unit{};  // the global element, trial or path
  std::array<std::uint32_t, lanes<T>> sample{};

  [[nodiscard]] Pack<T> uniform(Purpose purpose) const;
  /// Fills the column `z` with the standard normal vector number `index`.
  void normal(Purpose purpose, Index index, Lanes<T> z) const;
};

}  // namespace hsde
