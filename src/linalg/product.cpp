#include "linalg/product.hpp"

#include <array>

#include "linalg/column_product.hpp"

namespace hsde {
namespace {

// A tile of accumulators and its operands fill the registers: 32 with AVX-512, else 16.
constexpr Index tile_cols = pack_bytes == 64 ? 4 : 3;

/// When registers are scarce, GCC loads an operand anew for each product, and the loads set the
/// pace.
template <class T>
[[gnu::always_inline]] inline Pack<T> in_register(Pack<T> pack) {
#if defined(__x86_64__)
  asm("" : "+v"(pack.native));
#endif
  return pack;
}

/// One Rows x Cols tile of the product, at row i and column j, held in registers throughout.
template <Index Rows, Index Cols, class T, class Entry>
[[gnu::always_inline]] inline void multiply_tile(const Lanes<T>& c, const View<const Entry>& a,
                                                 const ConstLanes<T>& b, Index i, Index j,
                                                 Store store) {
  std::array<std::array<Pack<T>, Cols>, Rows> tile{};
  const Entry* left = &a.data[i * a.row_stride];
  const Pack<T>* right = &b.data[j * b.col_stride];
  for (Index k = 0; k < a.cols; ++k, left += a.col_stride, right += b.row_stride) {
    std::array<Pack<T>, Cols> row;
#pragma GCC unroll 4
    for (Index s = 0; s < Cols; ++s) row[s] = in_register(right[s * b.col_stride]);
#pragma GCC unroll 8
    for (Index r = 0; r < Rows; ++r) {
      const Pack<T> factor = in_register<T>(left[r * a.row_stride]);
#pragma GCC unroll 4
      for (Index s = 0; s < Cols; ++s) tile[r][s] += factor * row[s];
    }
  }
  const Pack<T> sign = store == Store::subtract ? -1 : 1;
#pragma GCC unroll 8
  for (Index r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
    for (Index s = 0; s < Cols; ++s) {
      Pack<T>& out = c(i + r, j + s);
      out = store == Store::assign ? tile[r][s] : out + sign * tile[r][s];
    }
  }
}

/// Cols columns of the product, from column j. Their part of b stays in the first-level cache.
template <Index Cols, class T, class Entry>
void multiply_panel(Lanes<T> c, View<const Entry> a, ConstLanes<T> b, Index j, Store store) {
  Index i = 0;
  if constexpr (Cols == 1 && std::is_same_v<Entry, T>)
    i = multiply_column(c.column(j), a, b.column(j), store);
  if constexpr (Cols == 1) {  // Four accumulators would not hide the latency of an FMA.
    for (; i + 8 <= c.rows; i += 8) multiply_tile<8, Cols>(c, a, b, i, j, store);
  }
  for (; i + 4 <= c.rows; i += 4) multiply_tile<4, Cols>(c, a, b, i, j, store);
  for (; i + 2 <= c.rows; i += 2) multiply_tile<2, Cols>(c, a, b, i, j, store);
  if (i < c.rows) multiply_tile<1, Cols>(c, a, b, i, j, store);
}

template <class T, class Entry>
void multiply_panels(Lanes<T> c, View<const Entry> a, ConstLanes<T> b, Store store) {
  assert(c.rows == a.rows && a.cols == b.rows && b.cols == c.cols);
  for (Index j = 0; j < c.cols; j += tile_cols) {
    switch (std::min(tile_cols, c.cols - j)) {
      case 1:
        multiply_panel<1>(c, a, b, j, store);
        break;
      case 2:
        multiply_panel<2>(c, a, b, j, store);
        break;
      case 3:
        multiply_panel<3>(c, a, b, j, store);
        break;
      default:
        multiply_panel<tile_cols>(c, a, b, j, store);
    }
  }
}

/// Two factors with lanes soon outgrow the first-level cache. So c is made in parts, whose rows of
/// `a` and columns of `b` fit there together. This calls `visit(rows, columns)` for each.
template <class Visit>
void for_each_part(Index rows, Index cols, bool lower, Visit visit) {
  constexpr Index height = 4, width = 12;
  for (Index j = 0; j < cols; j += width) {
    for (Index i = lower ? j : 0; i < rows; i += height) {
      const Index end = std::min(i + height, rows);
      visit(Range{i, end}, Range{j, std::min({j + width, cols, lower ? end : cols})});
    }
  }
}

/// For an `a` that outgrows the cache. A block of it at a time is copied in the order of its use,
/// and so is each panel of `b`, whose rows would each lie on a page of their own.
template <class T>
void multiply_in_blocks(Lanes<T> c, Shared<T> a, ConstLanes<T> b, Store store) {
  constexpr Index height = 128, depth = 128;
  std::array<T, height * depth> block;
  std::array<Pack<T>, depth * tile_cols> panel;
  for (Index k = 0; k < a.cols; k += depth) {
    const Index inner = std::min(depth, a.cols - k);
    const Store how = k > 0 && store == Store::assign ? Store::add : store;
    for (Index i = 0; i < a.rows; i += height) {
      const auto left = View<T>::dense(block.data(), std::min(height, a.rows - i), inner);
      for_each_entry(left, [&](Index r, Index s) { left(r, s) = a(i + r, k + s); });
      for (Index j = 0; j < c.cols; j += tile_cols) {
        const auto right = Lanes<T>::dense(panel.data(), inner, std::min(tile_cols, c.cols - j));
        assign(right, b.middle_rows(k, inner).columns(j, right.cols));
        multiply_panels<T, T>(c.middle_rows(i, left.rows).columns(j, right.cols), left, right, how);
      }
    }
  }
}

}  // namespace

template <class T>
void multiply(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b, Store store) {
  if (a.size() * pack_bytes <= 16 * 1024 || c.cols <= tile_cols)
    return multiply_panels(c, a, b, store);
  for_each_part(c.rows, c.cols, false, [&](Range rows, Range columns) {
    multiply_panels(c.middle_rows(rows).columns(columns), a.middle_rows(rows), b.columns(columns),
                    store);
  });
}

template <class T>
void multiply(Lanes<T> c, Shared<T> a, ConstLanes<T> b, Store store) {
  if (a.size() > 128 * 128 && c.cols >= 64) return multiply_in_blocks(c, a, b, store);
  multiply_panels(c, a, b, store);
}

template <class T>
void multiply_lower(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b, Triangle of_b) {
  for_each_part(c.rows, c.cols, true, [&](Range rows, Range columns) {
    const Range inner{of_b == Triangle::lower ? columns.begin : 0,
                      of_b == Triangle::upper ? columns.end : b.rows};
    multiply_panels(c.middle_rows(rows).columns(columns), a.middle_rows(rows).columns(inner),
                    b.middle_rows(inner).columns(columns), Store::assign);
  });
}

template <class T>
void multiply_symmetric(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b) {
  multiply_lower(c, a, b);
  for (Index i = 0; i < c.rows; ++i) {
    for (Index j = 0; j < i; ++j) c(j, i) = c(i, j);
  }
}

template void multiply(Lanes<double>, ConstLanes<double>, ConstLanes<double>, Store);
template void multiply(Lanes<double>, Shared<double>, ConstLanes<double>, Store);
template void multiply_lower(Lanes<double>, ConstLanes<double>, ConstLanes<double>, Triangle);
template void multiply_symmetric(Lanes<double>, ConstLanes<double>, ConstLanes<double>);
template void multiply(Lanes<float>, ConstLanes<float>, ConstLanes<float>, Store);
template void multiply(Lanes<float>, Shared<float>, ConstLanes<float>, Store);
template void multiply_lower(Lanes<float>, ConstLanes<float>, ConstLanes<float>, Triangle);
template void multiply_symmetric(Lanes<float>, ConstLanes<float>, ConstLanes<float>);

}  // namespace hsde
