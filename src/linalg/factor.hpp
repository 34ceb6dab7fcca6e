#pragma once

#include "base/batch.hpp"

// A triangular factor is L = diag(exp(a)) (I + B), with B strictly lower. Its K (K + 1) / 2 free
// parameters are packed row after row, with a_i in the place of the diagonal.

namespace hsde {

[[nodiscard]] constexpr Index triangle_size(Index dim) {
  return dim * (dim + 1) / 2;
}
[[nodiscard]] constexpr Index packed_diagonal(Index i) {
  return triangle_size(i + 1) - 1;
}

/// Writes the lower triangle of `factor` [K, K] from the column `packed`.
template <class T>
void unpack_factor(Lanes<T> factor, ConstLanes<T> packed);

/// Writes `packed_bar` from the lower triangle of `factor_bar`.
template <class T>
void unpack_factor_adjoint(Lanes<T> packed_bar, ConstLanes<T> factor, ConstLanes<T> factor_bar);

/// The inverse of `unpack_factor`.
template <class T>
void pack_factor(Lanes<T> packed, ConstLanes<T> factor);

/// The inverse of `unpack_factor_adjoint`.
template <class T>
void factor_gradient(Lanes<T> factor_bar, ConstLanes<T> factor, ConstLanes<T> packed_bar);

/// Cholesky's method on the first `count` columns of the lower triangle of `a`, in place. The other
/// columns become their Schur complement. A pivot that rounding has wiped out is replaced.
template <class T>
void eliminate(Lanes<T> a, Index count);

/// Writes the lower triangle of `inverse`.
template <class T>
void invert_lower(Lanes<T> inverse, ConstLanes<T> lower);

}  // namespace hsde
