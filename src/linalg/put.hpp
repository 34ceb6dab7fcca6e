#pragma once

#include "linalg/product.hpp"

namespace hsde {

template <class T>
void put(Pack<T>& out, Pack<T> value, Store store) {
  out = store == Store::assign ? value : store == Store::add ? out + value : out - value;
}

}  // namespace hsde
