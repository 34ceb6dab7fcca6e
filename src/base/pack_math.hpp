#pragma once

#include <bit>
#include <utility>
#include <xsimd/xsimd.hpp>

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
[[nodiscard]] std::pair<Pack<T>, Pack<T>> sincos(Pack<T> x) {
  const auto [sine, cosine] = xsimd::sincos(std::bit_cast<xsimd::batch<T>>(x));
  return {std::bit_cast<Pack<T>>(sine), std::bit_cast<Pack<T>>(cosine)};
}

}  // namespace hsde
