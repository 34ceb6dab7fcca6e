#include "linalg/factor.hpp"

#include <limits>

#include "base/pack_math.hpp"
#include "linalg/product.hpp"

namespace hsde {

template <class T>
void unpack_factor(Lanes<T> factor, ConstLanes<T> packed) {
  for (Index i = 0; i < factor.rows; ++i) {
    const Index row = triangle_size(i);
    const Pack<T> scale = exp(packed(row + i));
    for (Index j = 0; j < i; ++j) factor(i, j) = scale * packed(row + j);
    factor(i, i) = scale;
  }
}

template <class T>
void unpack_factor_adjoint(Lanes<T> packed_bar, ConstLanes<T> factor, ConstLanes<T> factor_bar) {
  for (Index i = 0; i < factor.rows; ++i) {
    const Index row = triangle_size(i);
    const Pack<T> scale = factor(i, i);
    Pack<T> log_scale_bar = scale * factor_bar(i, i);
    for (Index j = 0; j < i; ++j) {
      packed_bar(row + j) = scale * factor_bar(i, j);
      log_scale_bar += factor(i, j) * factor_bar(i, j);
    }
    packed_bar(row + i) = log_scale_bar;
  }
}

template <class T>
void pack_factor(Lanes<T> packed, ConstLanes<T> factor) {
  for (Index i = 0; i < factor.rows; ++i) {
    const Index row = triangle_size(i);
    for (Index j = 0; j < i; ++j) packed(row + j) = factor(i, j) / factor(i, i);
    packed(row + i) = log(factor(i, i));
  }
}

template <class T>
void factor_gradient(Lanes<T> factor_bar, ConstLanes<T> factor, ConstLanes<T> packed_bar) {
  for (Index i = 0; i < factor.rows; ++i) {
    const Index row = triangle_size(i);
    const Pack<T> inverse_scale = 1 / factor(i, i);
    Pack<T> rest = packed_bar(row + i);
    for (Index j = 0; j < i; ++j) {
      factor_bar(i, j) = inverse_scale * packed_bar(row + j);
      rest -= factor(i, j) * factor_bar(i, j);
    }
    factor_bar(i, i) = inverse_scale * rest;
  }
}

template <class T>
void eliminate(Lanes<T> a, Index count) {
  for (Index k = 0; k < a.cols; ++k) {
    const Lanes<T> below = a.middle_rows(k, a.rows - k);
    const Lanes<T> done = below.columns(0, std::min(k, count));
    const Pack<T> least_pivot = std::numeric_limits<T>::epsilon() * a(k, k);
    multiply(below.column(k), done, done.middle_rows(0, 1).transposed(), Store::subtract);
    if (k >= count) continue;
    a(k, k) = max(a(k, k), least_pivot);
    assign(below.column(k), below.column(k), 1 / sqrt(a(k, k)));
  }
}

template <class T>
void invert_lower(Lanes<T> inverse, ConstLanes<T> lower) {
  for (Index i = 0; i < lower.rows; ++i) {
    inverse(i, i) = 1 / lower(i, i);
    for (Index j = 0; j < i; ++j) {
      Pack<T> total = 0;
      for (Index k = j; k < i; ++k) total -= lower(i, k) * inverse(k, j);
      inverse(i, j) = total * inverse(i, i);
    }
  }
}

template void unpack_factor(Lanes<double>, ConstLanes<double>);
template void unpack_factor_adjoint(Lanes<double>, ConstLanes<double>, ConstLanes<double>);
template void pack_factor(Lanes<double>, ConstLanes<double>);
template void factor_gradient(Lanes<double>, ConstLanes<double>, ConstLanes<double>);
template void eliminate(Lanes<double>, Index);
template void invert_lower(Lanes<double>, ConstLanes<double>);
template void unpack_factor(Lanes<float>, ConstLanes<float>);
template void unpack_factor_adjoint(Lanes<float>, ConstLanes<float>, ConstLanes<float>);
template void eliminate(Lanes<float>, Index);
template void invert_lower(Lanes<float>, ConstLanes<float>);

}  // namespace hsde
