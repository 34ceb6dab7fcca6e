#pragma once

#include <map>

#include "base/random.hpp"
#include "linear/discretizer.hpp"
#include "model/model.hpp"

namespace hsde {

/// Simulates a linear SDE, a path in each lane, by its exact transitions. It stands in for
/// PriorPaths. A path does not depend on its neighbours.
class LinearPaths {
 public:
  explicit LinearPaths(const LinearSystem& system);
  /// At the model's present values.
  explicit LinearPaths(const Model& model);

  /// Takes up paths at `states` [K], in internal units.
  void start(ConstLanes<double> states, const Forcing& forcing);

  /// Moves each path on by `interval`, in typical gaps, from `time`. `draws.step` must differ from
  /// call to call. A path that diverges becomes NaN, and stays so. A `sign` of -1 mirrors the
  /// noise.
  void advance(Pack<double> time, Pack<double> interval, Draws<double> draws,
               Pack<double> sign = 1);

  [[nodiscard]] ConstLanes<double> states() const { return states_; }

 private:
  struct Move {
    Matrix matrix, response;
    Matrix root{};  // [K, K]; made once noise is drawn over this length
  };
  /// Valid until the next call.
  const Move& move_over(double length, bool with_noise);
  /// Where the drift alone takes zero, into `offset_`.
  void set_offset(double time, double length);

  DriveShape drive_;
  Discretizer discretizer_;
  bool sound_;
  std::map<double, Move> moves_;
  Forcing forcing_;
  Batch<double> states_, noise_, next_;
  Vector offset_, earlier_offset_;
  Numbers lengths_, drives_;
};

}  // namespace hsde
