#pragma once

#include "base/batch.hpp"

// Matrix products, lane by lane. The result may not overlap an operand.

namespace hsde {

enum class Store { assign, add, subtract };

/// c = a b, c += a b or c -= a b.
template <class T>
void multiply(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b, Store store = Store::assign);

/// The same, with one `a` for all lanes: a layer of a network.
template <class T>
void multiply(Lanes<T> c, Shared<T> a, ConstLanes<T> b, Store store = Store::assign);

/// c = a b, in half the time, for a product that is known to be symmetric.
template <class T>
void multiply_symmetric(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b);

/// Where a square matrix may differ from zero.
enum class Triangle { both, lower, upper };

/// The lower triangle of c = a b. The rest of c is left unspecified.
template <class T>
void multiply_lower(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b, Triangle of_b = Triangle::both);

}  // namespace hsde
