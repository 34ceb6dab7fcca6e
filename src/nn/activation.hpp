#pragma once

#include "base/batch.hpp"

namespace hsde {

enum class Activation { tanh, softplus, silu, sigmoid, cosine };

/// value = sigma(x), entry by entry, for x [units, points]. `slopes` [units, points * n] receives
/// the first n <= 4 derivatives at each point.
template <class T>
void activate(Activation sigma, Lanes<T> value, Lanes<T> slopes, ConstLanes<T> x);

}  // namespace hsde
