#pragma once

#include <type_traits>
#include <vector>

#include "base/pack.hpp"
#include "base/view.hpp"

namespace hsde {

/// One matrix for each lane. In a signature, `Lanes` is written to, and `ConstLanes` only read.
template <class T>
using Lanes = View<Pack<T>>;
template <class T>
using ConstLanes = View<const Pack<std::type_identity_t<T>>>;
/// One matrix for all lanes.
template <class T>
using Shared = View<const std::type_identity_t<T>>;
/// A Pack, or a number that converts to one.
template <class T>
using Factor = std::type_identity_t<Pack<T>>;

/// Storage for dense Lanes, zero at first. Kernels make theirs once, so a step allocates nothing.
template <class T>
class Batch : public Lanes<T> {
 public:
  Batch() = default;
  explicit Batch(Index row_count, Index col_count = 1) : storage_(row_count * col_count, T{0}) {
    static_cast<Lanes<T>&>(*this) = Lanes<T>::dense(storage_.data(), row_count, col_count);
  }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  Batch(Batch&&) noexcept = default;
  Batch& operator=(Batch&&) noexcept = default;
  ~Batch() = default;

 private:
  std::vector<Pack<T>> storage_;
};

template <class T>
void fill(Lanes<T> out, Factor<T> value) {
  for_each_entry(out, [=](Index i, Index j) { out(i, j) = value; });
}

template <class T>
void set_identity(Lanes<T> out) {
  fill(out, 0);
  fill(out.diagonal(), 1);
}

/// out = factor * in.
template <class T>
void assign(Lanes<T> out, ConstLanes<T> in, Factor<T> factor = 1) {
  for_each_entry(out, [=](Index i, Index j) { out(i, j) = factor * in(i, j); });
}

/// out = in, in every lane.
template <class T>
void broadcast(Lanes<T> out, Shared<T> in) {
  for_each_entry(out, [=](Index i, Index j) { out(i, j) = in(i, j); });
}

/// out += factor * in.
template <class T>
void add(Lanes<T> out, ConstLanes<T> in, Factor<T> factor = 1) {
  for_each_entry(out, [=](Index i, Index j) { out(i, j) += factor * in(i, j); });
}

/// Adds `factor * column` to every column of `out`.
template <class T>
void add_to_columns(Lanes<T> out, ConstLanes<T> column, Factor<T> factor = 1) {
  for_each_entry(out, [=](Index i, Index j) { out(i, j) += factor * column(i); });
}

/// column += factor * (the sum of the columns of `in`): the adjoint of add_to_columns.
template <class T>
void add_columns(Lanes<T> column, ConstLanes<T> in, Factor<T> factor = 1) {
  for_each_entry(in, [=](Index i, Index j) { column(i) += factor * in(i, j); });
}

/// out = diag(scale) in. The two may be the same.
template <class T>
void scale_rows(Lanes<T> out, ConstLanes<T> scale, ConstLanes<T> in) {
  for_each_entry(out, [=](Index i, Index j) { out(i, j) = scale(i) * in(i, j); });
}

/// a = (a + a^T) / 2.
template <class T>
void symmetrize(Lanes<T> a) {
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < i; ++j) a(i, j) = a(j, i) = T{0.5} * (a(i, j) + a(j, i));
  }
}

/// The sum of the entrywise products.
template <class T>
[[nodiscard]] Pack<T> dot(ConstLanes<T> a, ConstLanes<T> b) {
  Pack<T> total = 0;
  for_each_entry(a, [&](Index i, Index j) { total += a(i, j) * b(i, j); });
  return total;
}

}  // namespace hsde
