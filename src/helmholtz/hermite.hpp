#pragma once

#include "base/batch.hpp"

// The Hermite tensors of a vector v with covariance C, flattened into a column of K^degree entries:
//
//     1,   v_j,   v_j v_k - C_jk,   (v_j v_k - 3 C_jk) v_l
//
// The last is right only against a symmetric tensor, which is how it is always used.

namespace hsde {

/// C is diagonal, and given as the column `variances`.
template <class T>
void hermite(int degree, Lanes<T> out, ConstLanes<T> v, ConstLanes<T> variances) {
  const Index dim = v.rows;
  if (degree == 0) out(0) = 1;
  if (degree == 1) assign(out, v);
  for (Index jk = 0; degree >= 2 && jk < dim * dim; ++jk) {
    const Index j = jk / dim;
    const Index k = jk % dim;
    const Pack<T> pair = v(j) * v(k) - (j == k ? (degree == 2 ? 1 : 3) * variances(j) : 0);
    if (degree == 2) out(jk) = pair;
    for (Index l = 0; degree == 3 && l < dim; ++l) out(jk * dim + l) = pair * v(l);
  }
}

/// Adds to `v_bar`, and to the dense `covariance_bar`.
template <class T>
void hermite_adjoint(int degree, ConstLanes<T> out_bar, ConstLanes<T> v, ConstLanes<T> variances,
                     Lanes<T> v_bar, Lanes<T> covariance_bar) {
  const Index dim = v.rows;
  const T multiple = degree == 2 ? 1 : 3;
  if (degree == 1) add(v_bar, out_bar);
  for (Index jk = 0; degree >= 2 && jk < dim * dim; ++jk) {
    const Index j = jk / dim;
    const Index k = jk % dim;
    const Pack<T> pair = v(j) * v(k) - (j == k ? multiple * variances(j) : 0);
    Pack<T> pair_bar = degree == 2 ? out_bar(jk) : 0;
    for (Index l = 0; degree == 3 && l < dim; ++l) {
      pair_bar += out_bar(jk * dim + l) * v(l);
      v_bar(l) += out_bar(jk * dim + l) * pair;
    }
    v_bar(j) += pair_bar * v(k);
    v_bar(k) += pair_bar * v(j);
    covariance_bar(j, k) -= multiple * pair_bar;
  }
}

}  // namespace hsde
