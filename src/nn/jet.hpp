#pragma once

#include <vector>

#include "linalg/symmetry.hpp"

namespace hsde {

/// The columns of a jet: a function's values, then each of its distinct partial derivatives up to
/// the third. Either there are several points and no derivatives, or there is one point.
class JetShape {
 public:
  /// Columns: of the derivative along j and k, and of those along j and along k.
  struct Second {
    Index jk, j, k;
  };
  struct Third {
    Index jkl, jk, jl, kl, j, k, l;
  };

  [[nodiscard]] static JetShape values(Index points) { return {points, 0, 0}; }
  [[nodiscard]] static JetShape derivatives(Index directions, int order) {
    return {1, order > 0 ? directions : 0, order};
  }

  [[nodiscard]] Index points() const { return points_; }
  [[nodiscard]] Index directions() const { return directions_; }
  [[nodiscard]] int order() const { return order_; }
  [[nodiscard]] Index columns() const { return first_column_.back(); }

  /// The column of entry `entry` of the dense tensor of derivatives of order `order`.
  [[nodiscard]] Index column(int order, Index entry) const {
    return first_column_[order] + symmetries_[order].orbit(entry);
  }
  [[nodiscard]] const std::vector<Second>& seconds() const { return seconds_; }
  [[nodiscard]] const std::vector<Third>& thirds() const { return thirds_; }

 private:
  JetShape(Index points, Index directions, int order);

  Index points_, directions_;
  int order_;
  std::vector<Symmetry> symmetries_;
  std::vector<Index> first_column_;
  std::vector<Second> seconds_;
  std::vector<Third> thirds_;
};

}  // namespace hsde
