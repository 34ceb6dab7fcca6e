#pragma once

#include <array>

#include "base/pack.hpp"

namespace hsde {

/// A few Packs that take each operation in turn. A long formula on one Pack waits for each result;
/// on a group, the processor always has independent work at hand.
template <class T>
struct PackGroup {
  static constexpr Index size = 4;
  std::array<Pack<T>, size> packs;

  PackGroup() = default;
  // Pack by Pack: GCC would copy the array through memory, in halves that stall the next load.
  PackGroup(const PackGroup& other) : packs{other[0], other[1], other[2], other[3]} {}
  PackGroup& operator=(const PackGroup&) = default;
  ~PackGroup() = default;
  PackGroup(T value) { packs.fill(value); }  // NOLINT(google-explicit-constructor): broadcasts

  /// `of(n)` in place n.
  template <class Function>
  [[gnu::always_inline]] static PackGroup make(Function of) {
    PackGroup group;
#pragma GCC unroll 4
    for (Index n = 0; n < size; ++n) group.packs[n] = of(n);
    return group;
  }
  Pack<T> operator[](Index n) const {
    return packs[n];
  }

  using In = const PackGroup&;
  friend PackGroup operator+(In a, In b) {
    return make([&](Index n) { return a[n] + b[n]; });
  }
  friend PackGroup operator-(In a, In b) {
    return make([&](Index n) { return a[n] - b[n]; });
  }
  friend PackGroup operator*(In a, In b) {
    return make([&](Index n) { return a[n] * b[n]; });
  }
  friend PackGroup operator/(In a, In b) {
    return make([&](Index n) { return a[n] / b[n]; });
  }
  friend PackGroup if_less(In a, In b, In yes, In no) {
    return make([&](Index n) { return if_less(a[n], b[n], yes[n], no[n]); });
  }
};

}  // namespace hsde
