#pragma once

#include "base/view.hpp"

namespace hsde {

/// A step of length `h` of the stochastic Heun scheme for dx = f dt + G dW, which has weak order 2
/// if G is constant, and else 1. It moves each column of `x`, where f is `slope`. G dW is
/// `amplitude` times `shock`, which is overwritten. `drift_at_end(x, out)` writes f at the step's
/// end.
template <class Number, class Drift>
void heun_step(View<Number> x, View<Number> slope, Number h, View<Number> shock, Number amplitude,
               Drift drift_at_end) {
  for_each_entry(x, [&](Index i, Index j) {
    x(i, j) += h * slope(i, j);
    x(i, j) += amplitude * shock(i, j);
  });
  const View<Number> next_slope = shock;
  drift_at_end(x, next_slope);
  for_each_entry(x, [&](Index i, Index j) { x(i, j) += h / 2 * (next_slope(i, j) - slope(i, j)); });
}

}  // namespace hsde
