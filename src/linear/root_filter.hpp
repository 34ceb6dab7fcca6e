#pragma once

#include <cstdint>
#include <vector>

#include "linear/conditional.hpp"
#include "linear/discretizer.hpp"

namespace hsde {

/// What a row does to the covariance. Missing channels have zero columns in the whitener.
struct KalmanGain {
  Padded gain;          // K^T [D, K]
  Padded whitener;      // W [D, D], with W^T W = S^-1
  Padded filtered;      // the covariance after the row
  Numbers variance;     // the diagonal of S
  double constant = 0;  // log det(2 pi S) / 2
};

/// The filter's covariance recursion in square roots, for a trial's first rows. Precise rows
/// shrink a broad law one direction at a time, and a covariance cannot hold both sizes.
class RootFilter {
 public:
  /// Whether a covariance would lose more than 1e-7 of the loss.
  [[nodiscard]] static bool is_needed(const ConstTile& covariance, const ConstTile& readout,
                                      const ConstTile& noise);

  RootFilter(const ConstTile& covariance, const ConstTile& readout, const ConstTile& noise);

  void update(const std::vector<std::uint8_t>& seen, KalmanGain& gain);
  /// Writes the predicted `covariance`. Returns whether that can take over.
  bool predict(const GapMap& map, const Tile& covariance);

 private:
  Matrix readout_, noise_, root_;
  Index steps_ = 0;
};

/// [present, D]: takes a row's noise to independent standard normals.
[[nodiscard]] Matrix noise_whitener(const Matrix& noise, const std::vector<std::uint8_t>& seen);

}  // namespace hsde
