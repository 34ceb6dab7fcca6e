#pragma once

#include <bit>
#include <utility>
#include <xsimd/xsimd.hpp>

#include <numbers>
#include "base/pack.hpp"

// Elementary functions of a Pack. xsimd is slow to compile: include this in source files only.

namespace hsde {

template <class T>
[[nodiscard]] Pack<T> exp(Pack<T> x) {
  return std::bit_cast<Pack<T>>(xsimd::exp(std::bit_cast<xsimd::batch<T>>(x)));
}

template <class T>
[[nodiscard]] Pack<T> log(Pack<T> x) {
  return std::bit_cast<Pack<T>>(xsimd::log(std::bit_cast<xsimd::batch<T>>(x)));
}

template <class T>
[[nodiscard]] Pack<T> log1p(Pack<T> x) {
  return std::bit_cast<Pack<T>>(xsimd::log1p(std::bit_cast<xsimd::batch<T>>(x)));
}

/// For x > 0, by Stirling's series at x + 7. The error is below 1e-11.
template <class T>
[[nodiscard]] Pack<T> log_gamma(Pack<T> x) {
  const Pack<T> n = x + 7;
  const Pack<T> r = 1 / n;
  Pack<T> surplus = 1;  // x (x + 1) ... (x + 6) / n^7
  for (int k = 0; k < 7; ++k) surplus *= (x + static_cast<T>(k)) * r;
  Pack<T> series = 0;
  for (const double c : {1 / 1188., -1 / 1680., 1 / 1260., -1 / 360., 1 / 12.})
    series = series * r * r + static_cast<T>(c);
  const auto constant = static_cast<T>(std::log(2 * std::numbers::pi) / 2);
  return (x - T{0.5}) * log(n) - n + constant + series * r - log(surplus);
}

/// Its derivative.
template <class T>
[[nodiscard]] Pack<T> digamma(Pack<T> x) {
  const Pack<T> r = 1 / (x + 7);
  Pack<T> series = 0;
  for (const double c : {1 / 132., -1 / 240., 1 / 252., -1 / 120., 1 / 12.})
    series = (series + static_cast<T>(c)) * r * r;
  for (int k = 0; k < 7; ++k) series += 1 / (x + static_cast<T>(k));
  return log(x + 7) - T{0.5} * r - series;
}

template <class T>
[[nodiscard]] std::pair<Pack<T>, Pack<T>> sincos(Pack<T> x) {
  const auto [sine, cosine] = xsimd::sincos(std::bit_cast<xsimd::batch<T>>(x));
  return {std::bit_cast<Pack<T>>(sine), std::bit_cast<Pack<T>>(cosine)};
}

}  // namespace hsde
