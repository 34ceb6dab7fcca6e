#include "linear/padded.hpp"

#include <array>
#include <utility>

namespace hsde {
namespace {

using Register = Pack<double>::Native;
constexpr Index register_width = lanes<double>;

Register* registers(double* data) {
  return reinterpret_cast<Register*>(data);
}
const Register* registers(const double* data) {
  return reinterpret_cast<const Register*>(data);
}
Index register_count(const ConstTile& a) {
  return a.rows * a.row_stride / register_width;
}

/// Some rows of a product.
struct Strip {
  double* c;
  const double *plus, *a, *b;
  Index c_stride, a_row, a_col, b_stride, depth;
  double scale;
};

/// `Rows` by `Width` registers of the result, which stay in registers throughout.
template <int Rows, int Width>
[[gnu::always_inline]] inline void multiply_patch(const Strip& s, Index column) {
  Register sums[Rows][Width] = {};
  const double* a = s.a;
  const double* b = s.b + column;
  for (Index k = 0; k < s.depth; ++k, a += s.a_col, b += s.b_stride) {
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 8
      for (int j = 0; j < Width; ++j) sums[i][j] += a[i * s.a_row] * registers(b)[j];
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < Rows; ++i) {
    const Index at = i * s.c_stride + column;
#pragma GCC unroll 8
    for (int j = 0; j < Width; ++j) {
      const Register start = s.plus == nullptr ? Register{} : registers(s.plus + at)[j];
      registers(s.c + at)[j] = start + s.scale * sums[i][j];
    }
  }
}

template <int Rows>
[[gnu::always_inline]] inline void multiply_strip(const Strip& s, Index column, Index end) {
  constexpr Index w = register_width;
  if constexpr (Rows == 1) {
    for (; end - column > 5 * w; column += 6 * w) multiply_patch<1, 6>(s, column);
    if (end - column > 4 * w) return multiply_patch<1, 5>(s, column);
    if (end - column > 3 * w) return multiply_patch<1, 4>(s, column);
  }
  for (; end - column > 2 * w; column += 3 * w) multiply_patch<Rows, 3>(s, column);
  if (end - column > w) return multiply_patch<Rows, 2>(s, column);
  if (end > column) multiply_patch<Rows, 1>(s, column);
}

template <int Rows>
[[gnu::always_inline]] inline void multiply_rows(const Tile& c, const ConstTile& a,
                                                 const ConstTile& b, const Terms& terms,
                                                 Index row) {
  const auto cover = [&](Band band, Index size) {
    return band.empty() ? Range{0, size} : Range{band[row].begin, band[row + Rows - 1].end};
  };
  const Range inner = cover(terms.left, a.cols), columns = cover(terms.wanted, c.cols);
  const Index at = row * c.row_stride;
  multiply_strip<Rows>({c.data + at, terms.plus == nullptr ? nullptr : terms.plus + at,
                        a.data + row * a.row_stride + inner.begin * a.col_stride,
                        b.data + inner.begin * b.row_stride, c.row_stride, a.row_stride,
                        a.col_stride, b.row_stride, inner.size(), terms.scale},
                       columns.begin & -register_width, columns.end);
}

/// With one channel, most of the filter's products have rank one. Wide ones do better in
/// patches.
void add_outer_product(const Tile& c, const ConstTile& a, const ConstTile& b, const Terms& terms) {
  const Index rows = c.rows, width = c.row_stride / register_width, step = a.row_stride;
  const Register *plus = registers(terms.plus), *const right = registers(b.data);
  const double *const left = a.data, scale = terms.scale;
  Register* out = registers(c.data);
  for (Index i = 0; i < rows; ++i, out += width, plus += width) {
    const double weight = scale * left[i * step];
    for (Index j = 0; j < width; ++j) out[j] = plus[j] + weight * right[j];
  }
}

using Square = std::array<Register, register_width>;

/// Swaps the blocks of size `Step` that lie off the diagonal. Compilers make shuffles of it.
template <int Step, int... Lane>
[[gnu::always_inline]] inline void transpose_square(Square& square,
                                                    std::integer_sequence<int, Lane...> all) {
#pragma GCC unroll 8
  for (int i = 0; i < register_width; ++i) {
    if ((i & Step) != 0) continue;
    const Register a = square[i], b = square[i | Step];
    square[i] = Register{((Lane & Step) != 0 ? b[Lane ^ Step] : a[Lane])...};
    square[i | Step] = Register{((Lane & Step) != 0 ? b[Lane] : a[Lane ^ Step])...};
  }
  if constexpr (2 * Step < register_width) transpose_square<2 * Step>(square, all);
}

[[gnu::always_inline]] inline void transpose_square(Square& square) {
  transpose_square<1>(square, std::make_integer_sequence<int, register_width>());
}

[[gnu::always_inline]] inline Square load_square(const double* from, Index stride) {
  Square square;
#pragma GCC unroll 8
  for (Index i = 0; i < register_width; ++i) square[i] = *registers(from + i * stride);
  return square;
}

[[gnu::always_inline]] inline void store_square(double* to, Index stride, const Square& square) {
#pragma GCC unroll 8
  for (Index i = 0; i < register_width; ++i) *registers(to + i * stride) = square[i];
}

}  // namespace

Padded::Padded(Index rows, Index cols)
    : packs_(padded_size(rows) * padded_size(cols) / register_width, 0.0),
      tile_{reinterpret_cast<double*>(packs_.data()), rows, cols, padded_size(cols), 1},
      const_tile_(tile_) {}

void set_large_product(const Tile& c, const ConstTile& a, const ConstTile& b, const Terms& terms) {
  assert(c.rows == a.rows && a.cols == b.rows && b.cols == c.cols);
  if (a.cols == 1 && c.cols <= 4 * register_width && terms.plus != nullptr &&
      terms.wanted.empty()) {
    return add_outer_product(c, a, b, terms);
  }
  const Index rows = c.rows;
  Index row = 0;
  for (; row + 4 <= rows; row += 4) multiply_rows<4>(c, a, b, terms, row);
  if (rows - row == 1) multiply_rows<1>(c, a, b, terms, row);
  if (rows - row == 2) multiply_rows<2>(c, a, b, terms, row);
  if (rows - row == 3) multiply_rows<3>(c, a, b, terms, row);
}

void run_recurrence(const Tile& rows, const ConstTile& matrix, Index lag) {
  const Index stride = rows.row_stride, size = rows.cols, step = lag > 0 ? stride : -stride;
  double* from = rows.data + (lag > 0 ? 0 : (rows.rows - 1) * stride);
  for (Index left = rows.rows - std::abs(lag); left > 0; --left, from += step) {
    double* const to = from + lag * stride;
    multiply_strip<1>({to, to, from, matrix.data, stride, stride, 1, stride, size, 1}, 0, size);
  }
}

void set_transposed(const Tile& to, const ConstTile& from) {
  const Tile out = to;
  const ConstTile in = from;
  for (Index i = 0; i < in.rows; i += register_width) {
    for (Index j = 0; j < in.cols; j += register_width) {
      Square square = load_square(in.data + i * in.row_stride + j, in.row_stride);
      transpose_square(square);
      store_square(out.data + j * out.row_stride + i, out.row_stride, square);
    }
  }
}

void add_transposed(const Tile& a, double scale) {
  const Index stride = a.row_stride;
  for (Index i = 0; i < stride; i += register_width) {
    for (Index j = 0; j <= i; j += register_width) {
      double *const lower = a.data + i * stride + j, *const upper = a.data + j * stride + i;
      Square sum = load_square(upper, stride);
      transpose_square(sum);
#pragma GCC unroll 8
      for (Index k = 0; k < register_width; ++k) {
        sum[k] = scale * (sum[k] + *registers(lower + k * stride));
      }
      store_square(lower, stride, sum);
      if (i == j) continue;
      transpose_square(sum);
      store_square(upper, stride, sum);
    }
  }
}

void set_zero(const Tile& a) {
  std::fill_n(a.data, a.rows * a.row_stride, 0.0);
}

void set_scaled(const Tile& to, const ConstTile& from, double scale) {
  const Index count = register_count(from);
  for (Index i = 0; i < count; ++i) registers(to.data)[i] = scale * registers(from.data)[i];
}

void add_scaled(const Tile& to, const ConstTile& from, double scale) {
  const Index count = register_count(from);
  for (Index i = 0; i < count; ++i) registers(to.data)[i] += scale * registers(from.data)[i];
}

double sum_of_squares(const ConstTile& a) {
  Register total{};
  const Index count = register_count(a);
  for (Index i = 0; i < count; ++i) total += registers(a.data)[i] * registers(a.data)[i];
  return sum(Pack<double>::of(total));
}

bool agree_to_rounding(const ConstTile& a, const ConstTile& b) {
  constexpr double tolerance = 1e-14;
  const auto agree = [&](Index i, Index j) {
    const double change = a(i, j) - b(i, j);
    return change * change <= tolerance * tolerance * std::abs(a(i, i) * a(j, j));
  };
  // The diagonal nearly always decides.
  for (Index i = 0; i < a.rows; ++i) {
    if (!agree(i, i)) return false;
  }
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < i; ++j) {
      if (!agree(i, j)) return false;
    }
  }
  return true;
}

void copy_entries(const View<double>& to, const View<const double>& from) {
  for_each_entry(from, [&](Index i, Index j) { to(i, j) = from(i, j); });
}

Matrix matrix_of(const ConstTile& tile) {
  Matrix matrix(tile.rows, tile.cols);
  copy_entries(View<double>::dense(matrix.data(), tile.rows, tile.cols), tile);
  return matrix;
}

}  // namespace hsde
