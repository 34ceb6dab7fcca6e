#pragma once

#include <cstdint>

#include "linalg/dense.hpp"

namespace hsde {

/// What the data leave unknown of a model's parameters: equally likely draws
/// (docs/method.md, "The uncertainty of parameters").
struct Uncertainty {
  static constexpr Index pairs = 32, draws = 2 * pairs;

  /// The values are stored.
  enum class Of : std::uint8_t {
    nothing = 0,
    weights = 1,       // of the drift, whose posterior was trained with them; it makes the draws
    coefficients = 2,  // of the drift
    everything = 3,    // so that each draw has its own estimate of the states
  };

  Of of = Of::nothing;
  Matrix offsets{};  // [draws, parameters] from the fitted values; empty for weights
};

template <class SomeMatrix>
[[nodiscard]] auto row_of(SomeMatrix& matrix, Index row) {
  return std::span(&matrix(row, 0), static_cast<std::size_t>(matrix.cols()));
}

/// Each row of `half`, followed by its opposite.
[[nodiscard]] Matrix in_pairs(const Matrix& half);

/// [pairs, count] standard normal numbers. Their mean square is exactly I, if there are enough.
[[nodiscard]] Matrix balanced_normals(Index count);

}  // namespace hsde
