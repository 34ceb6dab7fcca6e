#include "nn/activation.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>

#include "base/pack_group.hpp"
#include "base/pack_math.hpp"

namespace hsde {
namespace {

template <class T>
using Derivatives = std::array<PackGroup<T>, 5>;  // of orders 0 to 4; the unused are optimised away

// A library's exp and log spend most of their time on arguments that cannot occur here.

/// The sum of `term(n)` x^n for n < Count.
template <int Count, class T, class Term>
[[gnu::always_inline]] inline PackGroup<T> series(const PackGroup<T>& x, Term term) {
  PackGroup<T> total = static_cast<T>(term(Count - 1));
#pragma GCC unroll 16
  for (int n = Count - 2; n >= 0; --n) total = total * x + static_cast<T>(term(n));
  return total;
}

template <class T>
struct Quotient {
  PackGroup<T> above, below;
};

/// exp(-x) for x >= 0, as 2^n exp(r) with |r| <= log(2) / 2. Pade's exp(r) = P(r) / P(-r) needs
/// half the terms of a series, and its division merges with the one that follows. The result stops
/// falling where it no longer counts beside 1, so that its products stay clear of slow subnormal
/// numbers.
template <class T>
[[gnu::always_inline]] inline Quotient<T> exp_of_minus(PackGroup<T> x) {
  constexpr bool wide = sizeof(T) == 8;
  using Integer = std::conditional_t<wide, std::uint64_t, std::uint32_t>;
  typedef Integer Bits __attribute__((vector_size(pack_bytes)));  // NOLINT(modernize-use-using)
  constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
  // Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
  constexpr T rounder =
      3 * (Integer{1} << (fraction_bits - 1)) + std::numeric_limits<T>::max_exponent - 1;
  constexpr int degree = wide ? 6 : 3;
  static constexpr auto pade = [] {
    std::array<double, degree + 1> terms{1};
    for (int n = 0; n < degree; ++n)
      terms[n + 1] = terms[n] * (degree - n) / ((2 * degree - n) * (n + 1));
    return terms;
  }();
  constexpr T largest = wide ? 60 : 25;
  x = if_less(largest, x, largest, x);
  const PackGroup<T> shifted = rounder - x * std::numbers::log2e_v<T>;
  const PackGroup<T> r = (rounder - shifted) * std::numbers::ln2_v<T> - x;
  const auto power = PackGroup<T>::make([&](Index n) {
    return std::bit_cast<Pack<T>>(std::bit_cast<Bits>(shifted[n]) << fraction_bits);
  });
  const PackGroup<T> square = r * r;
  const PackGroup<T> even = series<degree / 2 + 1>(square, [](int n) { return pade[2 * n]; });
  const PackGroup<T> odd =
      r * series<(degree + 1) / 2>(square, [](int n) { return pade[2 * n + 1]; });
  return {power * (even + odd), even - odd};
}

/// log(y) for y in [1, 2], given s = (y - sqrt(2)) / (y + sqrt(2)): log(2) / 2 + 2 atanh(s).
template <class T>
[[gnu::always_inline]] inline PackGroup<T> log_from_ratio(PackGroup<T> s) {
  constexpr int terms = sizeof(T) == 8 ? 10 : 4;
  return std::numbers::ln2_v<T> / 2 +
         s * series<terms>(s * s, [](int n) { return 2.0 / (2 * n + 1); });
}

/// The logistic function, from e = exp(-|x|), which cannot overflow, and the inverse of the sum of
/// its two parts. The others follow from it.
template <class T>
[[gnu::always_inline]] inline Derivatives<T> logistic(PackGroup<T> x, const Quotient<T>& e,
                                                      PackGroup<T> inverse) {
  const PackGroup<T> smaller = e.above * inverse;
  const PackGroup<T> larger = 1 - smaller;
  const PackGroup<T> s = if_less(x, 0, smaller, larger);
  const PackGroup<T> s1 = smaller * larger;
  const PackGroup<T> s2 = s1 * (1 - 2 * s);
  return {s, s1, s2, s1 * (1 - 6 * s1), s2 * (1 - 12 * s1)};
}

template <Activation Sigma, class T>
[[gnu::always_inline]] inline Derivatives<T> derivatives(PackGroup<T> x) {
  const PackGroup<T> size = if_less(x, 0, 0 - x, x);
  const Quotient<T> e = exp_of_minus(Sigma == Activation::tanh ? size + size : size);
  const PackGroup<T> total = e.above + e.below;
  if constexpr (Sigma == Activation::softplus) {  // One division serves both quotients.
    const PackGroup<T> root = std::numbers::sqrt2_v<T> * e.below;
    const PackGroup<T> inverse = 1 / (total * (total + root));
    const Derivatives<T> s = logistic(x, e, (total + root) * inverse);
    return {if_less(x, 0, 0, x) + log_from_ratio((total - root) * total * inverse), s[0], s[1],
            s[2], s[3]};
  }
  const Derivatives<T> s = logistic(x, e, 1 / total);
  if constexpr (Sigma == Activation::tanh) {  // 2 s(2 x) - 1
    return {2 * s[0] - 1, 4 * s[1], 8 * s[2], 16 * s[3], 32 * s[4]};
  } else if constexpr (Sigma == Activation::silu) {  // x s(x)
    return {x * s[0], x * s[1] + s[0], x * s[2] + 2 * s[1], x * s[3] + 3 * s[2],
            x * s[4] + 4 * s[3]};
  } else {
    return {s[0], s[1], s[2], s[3], s[4]};
  }
}

/// Takes the rows `row(0)`, `row(1)`, ... of one column.
template <Activation Sigma, Index Count, class T, class Row>
[[gnu::always_inline]] inline void activate_group(Lanes<T> value, Lanes<T> slopes, ConstLanes<T> x,
                                                  Row row) {
  const Derivatives<T> d =
      derivatives<Sigma>(PackGroup<T>::make([&](Index n) { return x(row(n)); }));
#pragma GCC unroll 4
  for (Index n = 0; n < PackGroup<T>::size; ++n) {
    value(row(n)) = d[0][n];
#pragma GCC unroll 4
    for (Index k = 0; k < Count; ++k) slopes(row(n), k) = d[k + 1][n];
  }
}

template <Activation Sigma, Index Count, class T>
[[gnu::flatten]] void activate_with(Lanes<T> value, Lanes<T> slopes, ConstLanes<T> x) {
  constexpr Index size = PackGroup<T>::size;
  for (Index j = 0; j < x.cols; ++j) {
    const auto take = [out = value.column(j), rates = slopes.columns(j * Count, Count),
                       in = x.column(j)](auto row) {
      activate_group<Sigma, Count, T>(out, rates, in, row);
    };
    Index first = 0;
    for (; first + size <= x.rows; first += size) take([=](Index n) { return first + n; });
    if (first < x.rows) take([&](Index n) { return std::min(first + n, x.rows - 1); });
  }
}

template <Activation Sigma, class T>
void activate_as(Lanes<T> value, Lanes<T> slopes, ConstLanes<T> x) {
  constexpr std::array by_count{&activate_with<Sigma, 1, T>, &activate_with<Sigma, 2, T>,
                                &activate_with<Sigma, 3, T>, &activate_with<Sigma, 4, T>};
  by_count[slopes.cols / x.cols - 1](value, slopes, x);
}

template <class T>
void activate_cosine(Lanes<T> value, Lanes<T> slopes, ConstLanes<T> x) {
  const Index count = slopes.cols / x.cols;
  for_each_entry(x, [&](Index i, Index j) {
    const auto [sine, cosine] = sincos(x(i, j));
    const std::array cycle{-sine, -cosine, sine, cosine};
    value(i, j) = cosine;
    std::copy_n(cycle.begin(), count, &slopes(i, j * count));
  });
}

}  // namespace

template <class T>
void activate(Activation sigma, Lanes<T> value, Lanes<T> slopes, ConstLanes<T> x) {
  switch (sigma) {
    case Activation::tanh:
      return activate_as<Activation::tanh>(value, slopes, x);
    case Activation::softplus:
      return activate_as<Activation::softplus>(value, slopes, x);
    case Activation::silu:
      return activate_as<Activation::silu>(value, slopes, x);
    case Activation::sigmoid:
      return activate_as<Activation::sigmoid>(value, slopes, x);
    case Activation::cosine:
      return activate_cosine(value, slopes, x);
  }
}

template void activate(Activation, Lanes<double>, Lanes<double>, ConstLanes<double>);
template void activate(Activation, Lanes<float>, Lanes<float>, ConstLanes<float>);

}  // namespace hsde
