#pragma once

#include <cmath>

#include "base/index.hpp"

// Every kernel works on one SIMD register of samples at a time: where the mathematics has a number,
// the code has a Pack. So small matrices vectorise as well as large ones, with no shuffles.

namespace hsde {

#if defined(__AVX512F__)
inline constexpr Index pack_bytes = 64;
#elif defined(__AVX__)
inline constexpr Index pack_bytes = 32;
#else
inline constexpr Index pack_bytes = 16;
#endif

template <class T>
inline constexpr Index lanes = pack_bytes / static_cast<Index>(sizeof(T));

/// One value of type T for each of `lanes<T>` samples.
template <class T>
struct Pack {
  typedef T Native __attribute__((vector_size(pack_bytes)));  // NOLINT(modernize-use-using)
  Native native;

  Pack() = default;
  Pack(T value) : native(value - Native{}) {}  // NOLINT(google-explicit-constructor): broadcasts
  static Pack of(const Native& values) {
    Pack pack;
    pack.native = values;
    return pack;
  }

  T operator[](Index lane) const { return native[lane]; }
  void set(Index lane, T value) { native[lane] = value; }

  friend Pack operator+(Pack a, Pack b) { return of(a.native + b.native); }
  friend Pack operator-(Pack a, Pack b) { return of(a.native - b.native); }
  friend Pack operator*(Pack a, Pack b) { return of(a.native * b.native); }
  friend Pack operator/(Pack a, Pack b) { return of(a.native / b.native); }
  friend Pack operator-(Pack a) { return of(-a.native); }
  Pack& operator+=(Pack other) { return *this = *this + other; }
  Pack& operator-=(Pack other) { return *this = *this - other; }
  Pack& operator*=(Pack other) { return *this = *this * other; }

  /// Lane by lane, `a < b ? yes : no`.
  friend Pack if_less(Pack a, Pack b, Pack yes, Pack no) {
    return of(a.native < b.native ? yes.native : no.native);
  }
  friend Pack max(Pack a, Pack b) { return if_less(a, b, b, a); }  // NaN in `a` carries through
  friend Pack min(Pack a, Pack b) { return if_less(b, a, b, a); }
  friend Pack abs(Pack a) { return max(a, -a); }

  friend Pack sqrt(Pack a) {
    Pack root;
#pragma omp simd
    for (Index lane = 0; lane < lanes<T>; ++lane) root.native[lane] = std::sqrt(a.native[lane]);
    return root;
  }

  friend bool any_less(Pack a, Pack b) {
    return sum(if_less(a, b, 1, 0)) > 0;
  }

  /// Over the lanes, always in double.
  friend double sum(Pack a) {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (Index lane = 0; lane < lanes<T>; ++lane) total += a.native[lane];
    return total;
  }
};

}  // namespace hsde
