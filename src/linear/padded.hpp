#pragma once

#include <span>
#include <vector>

#include "base/pack.hpp"
#include "linalg/dense.hpp"

// Small matrices whose rows fill whole SIMD registers. Their loops have no remainders and do not
// depend on addresses, so they round alike in every run.

namespace hsde {

/// Whole rows of a Padded matrix. What lies between a row's end and the next row is zero.
using Tile = View<double>;
using ConstTile = View<const double>;

[[nodiscard]] constexpr Index padded_size(Index size) {
  return (size + lanes<double> - 1) / lanes<double> * lanes<double>;
}

/// Zeros, at first. Rows are padded as well as columns, which a transposition needs.
class Padded {
 public:
  Padded() = default;
  Padded(Index rows, Index cols);
  Padded(Padded&&) noexcept = default;
  Padded& operator=(Padded&&) noexcept = default;

  // NOLINTBEGIN(google-explicit-constructor): it stands for its entries
  operator const Tile&() { return tile_; }
  operator const ConstTile&() const { return const_tile_; }
  // NOLINTEND(google-explicit-constructor)

  double& operator()(Index i, Index j) { return tile_(i, j); }
  double operator()(Index i, Index j) const { return tile_(i, j); }
  [[nodiscard]] Tile rows(Index first, Index count) { return tile_.middle_rows(first, count); }
  [[nodiscard]] ConstTile rows(Index first, Index count) const {
    return const_tile_.middle_rows(first, count);
  }
  /// Only as the left factor of a product.
  [[nodiscard]] ConstTile transposed() const { return const_tile_.transposed(); }

 private:
  std::vector<Pack<double>> packs_;
  Tile tile_;
  ConstTile const_tile_;
};

/// For each row of a block-diagonal matrix, the columns of its block.
using Band = std::span<const Range>;

/// How a product is formed.
struct Terms {
  double scale = 1;
  const double* plus = nullptr;  // a Tile of the result's shape, which may be the result
  Band left{};                   // the left factor vanishes outside this
  Band wanted{};                 // outside this, the result may be left as it is
};

/// As set_product, for any sizes.
void set_large_product(const Tile& c, const ConstTile& a, const ConstTile& b, const Terms& terms);

/// c = plus + scale a b. `a` is any view. `c` overlaps neither factor.
[[gnu::always_inline]] inline void set_product(const Tile& c, const ConstTile& a,
                                               const ConstTile& b, const Terms& terms = {}) {
  const Index rows = c.rows, depth = a.cols;
  if (c.cols > lanes<double> || rows * depth > 16) return set_large_product(c, a, b, terms);
  // With a few states, a call would cost more than the product.
  using Row = Pack<double>::Native;
  auto* const out = reinterpret_cast<Row*>(c.data);
  const auto *const right = reinterpret_cast<const Row*>(b.data), *const plus =
                                                                      reinterpret_cast<const Row*>(
                                                                          terms.plus);
  const ConstTile left = a;
  const double scale = terms.scale;
#pragma GCC unroll 1
  for (Index i = 0; i < rows; ++i) {
    Row sum{};
#pragma GCC unroll 1
    for (Index k = 0; k < depth; ++k) sum += left(i, k) * right[k];
    out[i] = plus == nullptr ? scale * sum : plus[i] + scale * sum;
  }
}

/// c += scale a b.
[[gnu::always_inline]] inline void add_product(const Tile& c, const ConstTile& a,
                                               const ConstTile& b, double scale = 1) {
  set_product(c, a, b, {.scale = scale, .plus = c.data});
}

/// Row i + lag += row i times `matrix`, for rising i if `lag` is positive and else for falling i.
void run_recurrence(const Tile& rows, const ConstTile& matrix, Index lag);

/// These two read and write the padding rows, so they take all of a Padded.
void set_transposed(const Tile& to, const ConstTile& from);
/// a = scale (a + a^T).
void add_transposed(const Tile& a, double scale);

void set_zero(const Tile& a);
void set_scaled(const Tile& to, const ConstTile& from, double scale = 1);
void add_scaled(const Tile& to, const ConstTile& from, double scale = 1);
[[nodiscard]] double sum_of_squares(const ConstTile& a);

/// Whether two covariances differ by no more than their rounding.
[[nodiscard]] bool agree_to_rounding(const ConstTile& a, const ConstTile& b);

/// From and to any view.
void copy_entries(const View<double>& to, const View<const double>& from);
[[nodiscard]] Matrix matrix_of(const ConstTile& tile);
[[nodiscard]] inline View<const double> as_row(const Vector& vector) {
  return View<const double>::dense(vector.data(), 1, vector.size());
}

}  // namespace hsde
