#pragma once

#include "base/batch.hpp"
#include "data/input_track.hpp"
#include "model/units.hpp"

namespace hsde {

/// A trial's known inputs u(t) as a drift sees them: standardised, and by the typical gaps since
/// the trial began. It points into what it is made from. Without a track, u stays at its mean.
class Forcing {
 public:
  Forcing() = default;
  /// `origin` is the time of the trial's first row, in the user's units.
  Forcing(const InputTrack* track, double origin, const Units& units)
      : track_(track), origin_(origin), units_(&units) {}

  /// A held input has two values at a knot. So a step that ends on one asks for u this fraction of
  /// its length inside.
  static constexpr double inset = 1e-6;

  /// Sets one lane of `inputs` [U] to u(time).
  template <class T>
  void load(double time, Index lane, Lanes<T> inputs) const {
    const Place place = find(time);
    for (Index i = 0; i < inputs.rows; ++i) inputs(i).set(lane, static_cast<T>(value(place, i)));
  }
  /// The same, with a time for each lane.
  void load(Pack<double> time, Lanes<double> inputs) const;

  /// The time from `time` to the next jump or kink; infinite if there is none.
  [[nodiscard]] double until_knot(double time) const;
  /// In the user's units: the height of a pulse that rises at `time`, and else 0.
  [[nodiscard]] double dose(double time, Index input) const;
  [[nodiscard]] double first_knot() const {
    return track_ == nullptr ? 0 : (track_->time[0] - origin_) / units_->time;
  }
  [[nodiscard]] double origin() const { return origin_; }
  [[nodiscard]] bool is_piecewise_constant() const { return track_ == nullptr || track_->held; }

 private:
  struct Place {
    Index knot = 0;
    double fraction = 0;  // of the way to the next knot
  };
  [[nodiscard]] Place find(double time) const;
  [[nodiscard]] double value(Place place, Index input) const;

  const InputTrack* track_ = nullptr;
  double origin_ = 0;
  const Units* units_ = nullptr;
};

}  // namespace hsde
