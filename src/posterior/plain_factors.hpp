#pragma once

#include <span>
#include <vector>

#include "linalg/blocks.hpp"

namespace hsde {

/// Control points of the element family, with the plain entries of L in the place of its packed
/// parameters (linalg/factor.hpp). Where a variance is near zero, the loss is flat in its
/// logarithm, and a quasi-Newton method stays there; in L it is a saddle, which it leaves.
///
/// Each span holds any number of whole points.
class PlainFactors {
 public:
  explicit PlainFactors(Blocks blocks);

  void from_points(std::span<double> plain, std::span<const double> points) const;
  void to_points(std::span<double> points, std::span<const double> plain) const;
  /// The adjoint of `to_points`.
  void to_points_adjoint(std::span<double> plain_bar, std::span<const double> plain,
                         std::span<const double> points_bar) const;

 private:
  /// Places within a point: of an entry below the diagonal, and of the diagonal in its row and
  /// column.
  struct Below {
    Index entry, row, column;
  };

  Index point_size_;
  std::vector<Index> diagonal_;
  std::vector<Below> below_;
};

}  // namespace hsde
