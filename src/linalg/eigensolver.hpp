#pragma once

#include "linalg/blocks.hpp"

namespace hsde {

/// The eigendecomposition of a symmetric positive definite matrix in each lane: Householder
/// reduction, then shifted QL sweeps that all lanes take together.
template <class T>
class Eigensolver {
 public:
  explicit Eigensolver(Blocks blocks);

  /// a = vectors^T diag(values) vectors. Reads the lower triangles of the blocks of `a`, whose
  /// rows are dense, and destroys them.
  void decompose(Lanes<T> a);

  /// [K], in no order, and raised to the rounding error of the largest.
  [[nodiscard]] ConstLanes<T> values() const { return all_values_; }
  /// [K, K], an eigenvector in each row.
  [[nodiscard]] ConstLanes<T> vectors() const { return all_vectors_; }

 private:
  void decompose_block(Lanes<T> a);
  void tridiagonalize(Lanes<T> a);
  void accumulate_reflectors(ConstLanes<T> a);
  [[nodiscard]] Pack<T> next_shift(Index top, Pack<T> negligible) const;
  void sweep(Index top, Pack<T> negligible);

  Blocks blocks_;
  Batch<T> all_values_, all_vectors_;
  // Of the present block.
  Index dim_ = 0;
  Lanes<T> diagonal_, vectors_;
  Batch<T> off_diagonal_;  // entry i couples i and i + 1
  Batch<T> reflector_scale_, work_;
};

}  // namespace hsde
