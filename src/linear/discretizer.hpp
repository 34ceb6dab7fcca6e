#pragma once

#include <vector>

#include "linear/padded.hpp"
#include "linear/schedule.hpp"
#include "linear/system.hpp"

namespace hsde {

/// x' = F x + H drive + N(0, Q) over some length of time, or a gradient by it.
class GapMap {
 public:
  GapMap() = default;
  GapMap(Index states, Index drive);

  /// The size of `flat`.
  [[nodiscard]] static Index entries(Index states, Index drive) {
    return padded_size(states) * (2 * padded_size(states) + padded_size(drive));
  }

  Tile matrix, noise;  // F and Q [K, K]
  Tile response;       // H [K, drive]
  Tile flat;           // all three, as one row

 private:
  std::vector<Pack<double>> packs_;
};

/// The exact transitions of a LinearSystem: one Taylor series, which serves every length, over a
/// step short enough for it, and then doublings. It inverts neither A nor G G^T.
class Discretizer {
 public:
  Discretizer(Index states, DriveShape drive);

  /// For lengths up to `longest`. False if the drift is too large to be of use. Clears the
  /// gradient.
  [[nodiscard]] bool prepare(const LinearSystem& system, double longest);

  /// Valid until the next call.
  const GapMap& over(double length);

  /// Takes the gradient by the last result of `over`, and spoils it.
  void pull_back(GapMap& gradient);
  /// Adds what was pulled back to the gradient by A, B, b and G G^T.
  void add_gradient(LinearSystem& gradient);

  /// The finest blocks of A and G G^T, and so of F and Q.
  [[nodiscard]] Band band() const { return band_; }
  /// Where their gradients are wanted: the blocks that the system declares.
  [[nodiscard]] Band wanted() const { return wanted_; }

 private:
  void find_blocks(const LinearSystem& system);
  void double_length(const GapMap& half, double length, GapMap& whole);
  void double_length_adjoint(const GapMap& half, double length, GapMap& gradient);
  void set_unit_plus(const ConstTile& change);
  /// Of the gradient by a, given those by a E, a Q + Q a^T and a H.
  void add_left_factor_gradient(const Tile& sum, const GapMap& gradient, const GapMap& right,
                                double scale);

  Index states_;
  DriveShape drive_;
  std::vector<Range> band_, wanted_;
  double step_ = 1;
  Padded drift_;  // A times the step

  // These hold F - I, which keeps the slow modes of a stiff drift from rounding away.
  Padded series_, series_gradient_;  // a flat GapMap for each power of length / step
  Padded powers_;
  std::vector<GapMap> halves_;  // the shortest first
  Index doublings_ = 0;
  double length_ = 0;

  GapMap result_, term_, spare_;
  Padded unit_plus_, square_, flipped_, flipped_response_, drift_gradient_;
};

/// The transitions over a Schedule's gaps. Those of the commonest gaps are made once, and their
/// adjoint is taken once. The others are made when asked for, so that memory is bounded.
class GapTable {
 public:
  struct Entry {
    GapMap map, gradient;
    Padded transposed_matrix, transposed_response;
  };

  /// `schedule` must outlive it.
  GapTable(const Schedule& schedule, Index states);

  /// As Discretizer::prepare.
  [[nodiscard]] bool prepare(const LinearSystem& system);
  /// Valid until another gap is asked for. Add to its gradient, then call `settle`.
  Entry& at(Index gap);
  void settle(Index gap);
  void add_gradient(LinearSystem& gradient);

  [[nodiscard]] Band band() const { return discretizer_.band(); }
  [[nodiscard]] Band wanted() const { return discretizer_.wanted(); }

 private:
  void fill(Entry& entry, Index gap);

  const Schedule* schedule_;
  Discretizer discretizer_;
  std::vector<Index> kept_;         // gaps
  std::vector<std::int32_t> slot_;  // of each gap in `entries_`, whose last serves those not kept
  std::vector<Entry> entries_;
  Index passing_ = -1;  // the gap in that last one
  double longest_ = 0;
};

}  // namespace hsde
