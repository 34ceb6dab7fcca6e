#pragma once

#include <algorithm>
#include <cassert>
#include <type_traits>

#include "base/index.hpp"

namespace hsde {

/// A strided matrix that does not own its entries. Like std::span, it is passed by value.
template <class Entry>
struct View {
  Entry* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 1;

  [[nodiscard]] static View dense(Entry* data, Index rows, Index cols) {
    return {data, rows, cols, cols, 1};
  }

  // NOLINTNEXTLINE(google-explicit-constructor): only adds const
  operator View<const Entry>() const requires(!std::is_const_v<Entry>) {
    return {data, rows, cols, row_stride, col_stride};
  }

  Entry& operator()(Index i, Index j = 0) const {
    assert(0 <= i && i < rows && 0 <= j && j < cols);
    return data[i * row_stride + j * col_stride];
  }

  [[nodiscard]] Index size() const { return rows * cols; }
  [[nodiscard]] View transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  [[nodiscard]] View columns(Index first, Index count) const {
    return {data + first * col_stride, rows, count, row_stride, col_stride};
  }
  [[nodiscard]] View column(Index j) const { return columns(j, 1); }
  [[nodiscard]] View middle_rows(Index first, Index count) const {
    return {data + first * row_stride, count, cols, row_stride, col_stride};
  }
  [[nodiscard]] View middle_rows(Range range) const {
    return middle_rows(range.begin, range.size());
  }
  [[nodiscard]] View columns(Range range) const { return columns(range.begin, range.size()); }
  /// A square on the diagonal.
  [[nodiscard]] View block(Range range) const { return middle_rows(range).columns(range); }
  [[nodiscard]] View diagonal() const {
    return {data, std::min(rows, cols), 1, row_stride + col_stride, 1};
  }
  /// The first entries of a dense matrix, in another shape.
  [[nodiscard]] View reshaped(Index new_rows, Index new_cols) const {
    assert(row_stride == cols && col_stride == 1 && new_rows * new_cols <= size());
    return dense(data, new_rows, new_cols);
  }
};

/// Calls `visit(i, j)` for every entry of `matrix`, row after row.
template <class Entry, class Visit>
void for_each_entry(View<Entry> matrix, Visit visit) {
  for (Index i = 0; i < matrix.rows; ++i) {
    for (Index j = 0; j < matrix.cols; ++j) visit(i, j);
  }
}

}  // namespace hsde
