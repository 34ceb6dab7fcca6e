#include "linalg/blocks.hpp"

// A diagonal pattern has loops of its own: a call for each of its blocks would cost more than they.

#include "linalg/put.hpp"

namespace hsde {

template <class T>
void Blocks::multiply_left(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b, Store store) const {
  if (size == 1) {
    return hsde::for_each_entry(c,
                                [=](Index i, Index j) { put(c(i, j), a(i, i) * b(i, j), store); });
  }
  for_each([&](Range r) { multiply(c.middle_rows(r), a.block(r), b.middle_rows(r), store); });
}

template <class T>
void Blocks::multiply_right(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b) const {
  if (size == 1) {
    return hsde::for_each_entry(c, [=](Index i, Index j) { c(i, j) = a(i, j) * b(j, j); });
  }
  for_each([&](Range r) { multiply(c.columns(r), a.columns(r), b.block(r)); });
}

template <class T>
void Blocks::multiply_result(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b, Store store) const {
  if (size == 1) {
    for (Index i = 0; i < dim; ++i) {
      put(c(i, i), dot<T>(a.middle_rows(i, 1), b.column(i).transposed()), store);
    }
    return;
  }
  for_each([&](Range r) { multiply(c.block(r), a.middle_rows(r), b.columns(r), store); });
}

template <class T>
void Blocks::multiply_all(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b, Store store) const {
  if (size == 1) return multiply_left<T>(c.diagonal(), a, b.diagonal(), store);
  for_each([&](Range r) { multiply(c.block(r), a.block(r), b.block(r), store); });
}

template <class T>
void Blocks::multiply_all_symmetric(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b) const {
  if (size == 1) return multiply_all(c, a, b);
  for_each([&](Range r) { multiply_symmetric(c.block(r), a.block(r), b.block(r)); });
}

template void Blocks::multiply_left(Lanes<double>, ConstLanes<double>, ConstLanes<double>,
                                    Store) const;
template void Blocks::multiply_result(Lanes<double>, ConstLanes<double>, ConstLanes<double>,
                                      Store) const;
template void Blocks::multiply_all(Lanes<double>, ConstLanes<double>, ConstLanes<double>,
                                   Store) const;
template void Blocks::multiply_right(Lanes<double>, ConstLanes<double>, ConstLanes<double>) const;
template void Blocks::multiply_all_symmetric(Lanes<double>, ConstLanes<double>,
                                             ConstLanes<double>) const;
template void Blocks::multiply_left(Lanes<float>, ConstLanes<float>, ConstLanes<float>,
                                    Store) const;
template void Blocks::multiply_result(Lanes<float>, ConstLanes<float>, ConstLanes<float>,
                                      Store) const;
template void Blocks::multiply_all(Lanes<float>, ConstLanes<float>, ConstLanes<float>, Store) const;
template void Blocks::multiply_right(Lanes<float>, ConstLanes<float>, ConstLanes<float>) const;
template void Blocks::multiply_all_symmetric(Lanes<float>, ConstLanes<float>,
                                             ConstLanes<float>) const;

}  // namespace hsde
