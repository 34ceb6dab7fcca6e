#pragma once

#include <algorithm>

#include "linalg/product.hpp"

namespace hsde {

/// The pattern of a block-diagonal [K, K] matrix: one block if it is full, K if it is diagonal.
/// Such a matrix is stored like any other, with zeros that nothing here reads or writes.
struct Blocks {
  // NOLINTNEXTLINE(google-explicit-constructor): a dimension alone means a full matrix
  Blocks(Index dimension) : dim(dimension), size(dimension) {}
  /// The last block may be smaller.
  Blocks(Index dimension, Index block_size)
      : dim(dimension), size(std::min(block_size, dimension)) {}

  /// Calls `visit(range of rows and columns)` for each block.
  template <class Visit>
  void for_each(Visit visit) const {
    for (Index first = 0; first < dim; first += size)
      visit(Range{first, std::min(first + size, dim)});
  }

  /// Calls `visit(i, j)` for each entry within a block, row after row.
  template <class Visit>
  void for_each_entry(Visit visit) const {
    for_each([&](Range block) {
      for (Index i = block.begin; i < block.end; ++i) {
        for (Index j = block.begin; j < block.end; ++j) visit(i, j);
      }
    });
  }

  /// The same, for j <= i.
  template <class Visit>
  void for_each_lower(Visit visit) const {
    for_each([&](Range block) {
      for (Index i = block.begin; i < block.end; ++i) {
        for (Index j = block.begin; j <= i; ++j) visit(i, j);
      }
    });
  }

  [[nodiscard]] Index lower_size() const {
    const Index last = dim % size;
    return (dim / size * size * (size + 1) + last * (last + 1)) / 2;
  }

  template <class T>
  void clear(Lanes<T> out) const {
    for_each_entry([=](Index i, Index j) { out(i, j) = 0; });
  }
  /// out += factor * in, within the blocks.
  template <class T>
  void add(Lanes<T> out, ConstLanes<T> in, Factor<T> factor = 1) const {
    for_each_entry([=](Index i, Index j) { out(i, j) += factor * in(i, j); });
  }

  // Products c = a b. The name says which of them is block-diagonal.

  template <class T>
  void multiply_left(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b,
                     Store store = Store::assign) const;
  template <class T>
  void multiply_right(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b) const;
  /// Only the blocks of the product of any a [K, n] and b [n, K].
  template <class T>
  void multiply_result(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b,
                       Store store = Store::assign) const;
  template <class T>
  void multiply_all(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b,
                    Store store = Store::assign) const;
  /// The same, for a product that is known to be symmetric.
  template <class T>
  void multiply_all_symmetric(Lanes<T> c, ConstLanes<T> a, ConstLanes<T> b) const;

  Index dim, size;
};

}  // namespace hsde
