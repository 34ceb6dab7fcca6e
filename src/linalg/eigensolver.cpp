#include "linalg/eigensolver.hpp"

#include <array>
#include <limits>
#include <utility>

namespace hsde {
namespace {

/// rows -= beta (rows v) v^T, in their first `count` entries. Several sums hide each other's
/// latency.
template <Index Rows, class T>
void reflect(Lanes<T> rows, const Pack<T>* v, Index count, Pack<T> beta) {
  std::array<Pack<T>, Rows> along{};
  for (Index k = 0; k < count; ++k) {
    for (Index r = 0; r < Rows; ++r) along[r] += rows.data[r * rows.row_stride + k] * v[k];
  }
  for (Index k = 0; k < count; ++k) {
    const Pack<T> entry = beta * v[k];
    for (Index r = 0; r < Rows; ++r) rows.data[r * rows.row_stride + k] -= along[r] * entry;
  }
}

/// Rows i and i + 1.
template <class T>
void rotate(Lanes<T> vectors, Index i, Pack<T> cosine, Pack<T> sine) {
  Pack<T>* const upper = &vectors(i, 0);
  Pack<T>* const lower = &vectors(i + 1, 0);
#pragma GCC unroll 2
  for (Index k = 0; k < vectors.cols; ++k) {
    const Pack<T> x = upper[k];
    const Pack<T> y = lower[k];
    upper[k] = cosine * x - sine * y;
    lower[k] = sine * x + cosine * y;
  }
}

}  // namespace

template <class T>
Eigensolver<T>::Eigensolver(Blocks blocks)
    : blocks_(blocks),
      all_values_(blocks.dim),
      all_vectors_(blocks.dim, blocks.dim),
      off_diagonal_(blocks.size),
      reflector_scale_(blocks.size),
      work_(blocks.size) {
  set_identity(all_vectors_);
}

template <class T>
void Eigensolver<T>::decompose(Lanes<T> a) {
  if (blocks_.size == 1) return assign(all_values_, a.diagonal());
  blocks_.for_each([&](Range block) {
    dim_ = block.size();
    diagonal_ = all_values_.middle_rows(block);
    vectors_ = all_vectors_.block(block);
    decompose_block(a.block(block));
  });
}

template <class T>
void Eigensolver<T>::decompose_block(Lanes<T> a) {
  constexpr int max_sweeps = 40;  // Convergence is cubic: two or three do.
  Pack<T> largest = 0;
  for (Index i = 0; i < dim_; ++i) largest = max(a(i, i), largest);
  const Pack<T> negligible = std::numeric_limits<T>::epsilon() * largest;

  tridiagonalize(a);
  accumulate_reflectors(a);
  for (Index top = 0; top + 1 < dim_; ++top) {
    for (int n = 0; n < max_sweeps && any_less(negligible, abs(off_diagonal_(top))); ++n) {
      sweep(top, negligible);
    }
  }
  for (Index i = 0; i < dim_; ++i) diagonal_(i) = max(diagonal_(i), negligible);
}

// From the last row up, H = I - beta v v^T clears row i but for its neighbour of the diagonal. Row
// i then keeps v.
template <class T>
void Eigensolver<T>::tridiagonalize(Lanes<T> a) {
  Pack<T>* const w = work_.data;
  for (Index i = dim_ - 1; i > 1; --i) {
    Pack<T>* const v = &a(i, 0);
    Pack<T> squared_norm = 0;
    for (Index k = 0; k < i; ++k) squared_norm += v[k] * v[k];
    const Pack<T> norm = sqrt(squared_norm);
    const Pack<T> kept = if_less(v[i - 1], 0, norm, -norm);
    const Pack<T> half_length = squared_norm - kept * v[i - 1];
    const Pack<T> beta = if_less(std::numeric_limits<T>::min(), half_length, 1 / half_length, 0);
    v[i - 1] -= kept;
    off_diagonal_(i - 1) = kept;
    reflector_scale_(i) = beta;

    // H A H = A - v w^T - w v^T, with w = beta A v - (beta^2 v^T A v / 2) v.
    for (Index j = 0; j < i; ++j) {
      const Pack<T>* const row = &a(j, 0);
      const Pack<T> v_j = v[j];
      Pack<T> total = row[j] * v_j;
      for (Index k = 0; k < j; ++k) {
        total += row[k] * v[k];
        w[k] += row[k] * v_j;
      }
      w[j] = total;
    }
    Pack<T> quadratic = 0;
    for (Index k = 0; k < i; ++k) quadratic += v[k] * w[k];
    for (Index k = 0; k < i; ++k) w[k] = beta * (w[k] - T{0.5} * beta * quadratic * v[k]);
    for (Index j = 0; j < i; ++j) {
      Pack<T>* const row = &a(j, 0);
      const Pack<T> v_j = v[j];
      const Pack<T> w_j = w[j];
      for (Index k = 0; k <= j; ++k) row[k] = row[k] - v_j * w[k] - w_j * v[k];
    }
  }
  if (dim_ > 1) off_diagonal_(0) = a(1, 0);
  off_diagonal_(dim_ - 1) = 0;
  assign(diagonal_, a.diagonal());
}

// vectors = H_2 H_3 ... H_(K-1), where H_i touches only the leading i x i block.
template <class T>
void Eigensolver<T>::accumulate_reflectors(ConstLanes<T> a) {
  set_identity(vectors_);
  for (Index i = 2; i < dim_; ++i) {
    const Pack<T>* const v = &a(i, 0);
    Index j = 0;
    for (; j + 4 <= i; j += 4) reflect<4>(vectors_.middle_rows(j, 4), v, i, reflector_scale_(i));
    for (; j < i; ++j) reflect<1>(vectors_.middle_rows(j, 1), v, i, reflector_scale_(i));
  }
}

// Wilkinson's: the eigenvalue of a leading 2 x 2 block that is nearer to its first entry. Each lane
// takes its own first block that is still coupled, and so never waits for the others.
template <class T>
Pack<T> Eigensolver<T>::next_shift(Index top, Pack<T> negligible) const {
  Pack<T> first = 0, second = 0, coupling = 0;
  for (Index i = dim_ - 2; i >= top; --i) {
    const Pack<T> size = abs(off_diagonal_(i));
    first = if_less(negligible, size, diagonal_(i), first);
    second = if_less(negligible, size, diagonal_(i + 1), second);
    coupling = if_less(negligible, size, size, coupling);
  }
  const Pack<T> half_gap = T{0.5} * (second - first);
  const Pack<T> radius = max(sqrt(half_gap * half_gap + coupling * coupling), negligible);
  return first - coupling * coupling / (half_gap + if_less(half_gap, 0, -radius, radius));
}

// One QL step on rows `top` and below. The shift is explicit, because an implicit one is lost at a
// zero off the diagonal, and each lane has those in other places.
template <class T>
void Eigensolver<T>::sweep(Index top, Pack<T> negligible) {
  Pack<T>* const d = diagonal_.data;
  Pack<T>* const e = off_diagonal_.data;
  const Index dim = dim_;

  const Pack<T> shift = next_shift(top, negligible);
  Pack<T> pivot = d[dim - 1] - shift;
  Pack<T> cosine = 1;
  Pack<T> sine = 0;
  for (Index i = dim - 2; i >= top; --i) {
    const Pack<T> size = abs(e[i]);
    const Pack<T> coupling = if_less(negligible, size, e[i], 0);
    const Pack<T> rotated_coupling = cosine * coupling;
    const Pack<T> rotated_pivot = cosine * pivot;
    const Pack<T> length = sqrt(pivot * pivot + coupling * coupling);
    // The vectors lag by a rotation, and so are turned while the root and the division run.
    if (i + 2 < dim) rotate(vectors_.columns(0, dim / 2), i + 1, cosine, sine);
    const Pack<T> inverse = 1 / length;
    e[i + 1] = sine * if_less(negligible, size, length, pivot);
    const Pack<T> last_cosine =
        std::exchange(cosine, if_less(negligible, size, pivot * inverse, 1));
    const Pack<T> last_sine = std::exchange(sine, if_less(negligible, size, coupling * inverse, 0));
    const Pack<T> shifted = d[i] - shift;
    pivot = cosine * shifted - sine * rotated_coupling;
    d[i + 1] = rotated_pivot + sine * (cosine * rotated_coupling + sine * shifted) + shift;
    if (i + 2 < dim) rotate(vectors_.columns({dim / 2, dim}), i + 1, last_cosine, last_sine);
  }
  rotate(vectors_, top, cosine, sine);
  e[top] = sine * pivot;
  d[top] = cosine * pivot + shift;
}

template class Eigensolver<double>;
template class Eigensolver<float>;

}  // namespace hsde
