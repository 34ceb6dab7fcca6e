#include "linalg/column_product.hpp"

#if defined(__AVX512F__)
#include <immintrin.h>

#include <array>
#include <cstring>

#include "linalg/put.hpp"

namespace hsde {
namespace {

constexpr Index pairs = 10;  // of accumulators

/// (a0, b0, a2, b2, ...)
Pack<double> evens(Pack<double> a, Pack<double> b) {
  return Pack<double>::of(_mm512_unpacklo_pd(a.native, b.native));
}
Pack<float> evens(Pack<float> a, Pack<float> b) {
  return Pack<float>::of(_mm512_mask_moveldup_ps(a.native, 0xAAAA, b.native));
}

/// (a1, b1, a3, b3, ...)
Pack<double> odds(Pack<double> a, Pack<double> b) {
  return Pack<double>::of(_mm512_unpackhi_pd(a.native, b.native));
}
Pack<float> odds(Pack<float> a, Pack<float> b) {
  return Pack<float>::of(_mm512_mask_movehdup_ps(b.native, 0x5555, a.native));
}

/// (w0, w1, w0, w1, ...)
Pack<double> pair_at(const double* w) {
  return Pack<double>::of(_mm512_castps_pd(_mm512_broadcast_f32x4(_mm_castpd_ps(_mm_loadu_pd(w)))));
}
Pack<float> pair_at(const float* w) {
  double both = 0;
  std::memcpy(&both, w, sizeof both);
  return Pack<float>::of(_mm512_castpd_ps(_mm512_set1_pd(both)));
}

/// `pairs` rows from row i, when a row's weights are neighbours in memory.
template <class T>
void along_rows(const Lanes<T>& c, const Shared<T>& a, const ConstLanes<T>& b, Index i,
                Store store) {
  std::array<Pack<T>, pairs> even{};
  std::array<Pack<T>, pairs> odd{};
  const T* left = &a(i, 0);
  for (Index k = 0; k + 1 < a.cols; k += 2, left += 2) {
    const Pack<T> x = evens(b(k), b(k + 1));
    const Pack<T> y = odds(b(k), b(k + 1));
#pragma GCC unroll 10
    for (Index r = 0; r < pairs; ++r) {
      const Pack<T> weights = pair_at(left + r * a.row_stride);
      even[r] += weights * x;
      odd[r] += weights * y;
    }
  }
  const Pack<T> unpaired = a.cols % 2 == 1 ? b(a.cols - 1) : 0;
#pragma GCC unroll 10
  for (Index r = 0; r < pairs; ++r) {
    put(c(i + r), evens(even[r], odd[r]) + odds(even[r], odd[r]) + a(i + r, a.cols - 1) * unpaired,
        store);
  }
}

/// Twice as many, when a column's are.
template <class T>
void along_columns(const Lanes<T>& c, const Shared<T>& a, const ConstLanes<T>& b, Index i,
                   Store store) {
  std::array<Pack<T>, pairs> even{};
  std::array<Pack<T>, pairs> odd{};
  for (Index k = 0; k < a.cols; ++k) {
    const Pack<T> x = evens(b(k), b(k));
    const Pack<T> y = odds(b(k), b(k));
#pragma GCC unroll 10
    for (Index r = 0; r < pairs; ++r) {
      const Pack<T> weights = pair_at(&a(i, k) + 2 * r);
      even[r] += weights * x;
      odd[r] += weights * y;
    }
  }
#pragma GCC unroll 10
  for (Index r = 0; r < pairs; ++r) {
    put(c(i + 2 * r), evens(even[r], odd[r]), store);
    put(c(i + 2 * r + 1), odds(even[r], odd[r]), store);
  }
}

}  // namespace

template <class T>
Index multiply_column(Lanes<T> c, Shared<T> a, ConstLanes<T> b, Store store) {
  constexpr Index least_depth = 12;  // to pay for the shuffles at the end
  Index i = 0;
  if (a.cols < least_depth) return i;
  if (a.col_stride == 1) {
    for (; i + pairs <= c.rows; i += pairs) along_rows(c, a, b, i, store);
  } else if (a.row_stride == 1) {
    for (; i + 2 * pairs <= c.rows; i += 2 * pairs) along_columns(c, a, b, i, store);
  }
  return i;
}

#else

namespace hsde {

template <class T>
Index multiply_column(Lanes<T> /*c*/, Shared<T> /*a*/, ConstLanes<T> /*b*/, Store /*store*/) {
  return 0;
}

#endif

template Index multiply_column(Lanes<double>, Shared<double>, ConstLanes<double>, Store);
template Index multiply_column(Lanes<float>, Shared<float>, ConstLanes<float>, Store);

}  // namespace hsde
