#pragma once

#include "linalg/product.hpp"

namespace hsde {

/// Does the leading rows of `multiply` for a single column b, and returns how many.
///
/// With one column, a tile loads a weight for every multiplication, and 512-bit loads set the pace.
/// Here a load brings two weights, in alternate lanes, and meets the even and the odd lanes of b in
/// turn. Narrower registers load fast enough without it, and then it does no row.
template <class T>
[[nodiscard]] Index multiply_column(Lanes<T> c, Shared<T> a, ConstLanes<T> b, Store store);

}  // namespace hsde
