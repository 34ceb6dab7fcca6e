#pragma once

#include <string_view>

#include "base/batch.hpp"

namespace hsde {

enum class Activation { tanh, softplus, silu, sigmoid };

/// The value of `model.drift.activation`.
[[nodiscard]] Activation activation_named(std::string_view name);

/// value = sigma(x), entry by entry, for x [units, points]. `slopes` [units, points * n] receives
/// the first n <= 4 derivatives at each point.
template <class T>
void activate(Activation sigma, Lanes<T> value, Lanes<T> slopes, ConstLanes<T> x);

}  // namespace hsde
