#include "model/forcing.hpp"

#include <algorithm>
#include <cmath>

namespace hsde {

Forcing::Place Forcing::find(double time) const {
  if (track_ == nullptr) return {};
  const std::vector<double>& knots = track_->time;
  const double since = time * units_->time;
  const auto next = std::upper_bound(knots.begin(), knots.end(), since,
                                     [&](double t, double knot) { return t < knot - origin_; });
  if (next == knots.begin()) return {};
  const Index knot = next - knots.begin() - 1;
  if (track_->held || next == knots.end()) return {knot, 0};
  return {knot, (since - (knots[knot] - origin_)) / (*next - knots[knot])};
}

double Forcing::value(Place place, Index input) const {
  if (track_ == nullptr) return 0;
  const Index count = units_->inputs.size();
  const double* const u = &track_->values[place.knot * count + input];
  return units_->inputs.to_internal(
      input, place.fraction > 0 ? std::lerp(*u, u[count], place.fraction) : *u);
}

void Forcing::load(Pack<double> time, Lanes<double> inputs) const {
  if (inputs.rows == 0) return;
  for (Index lane = 0; lane < lanes<double>; ++lane) load<double>(time[lane], lane, inputs);
}

double Forcing::dose(double time, Index input) const {
  if (track_ == nullptr) return 0;
  const Index knot = find(time + inset).knot, count = units_->inputs.size();
  const bool is_now = std::abs((track_->time[knot] - origin_) / units_->time - time) <= inset;
  const bool rises = knot == 0 || track_->values[(knot - 1) * count + input] == 0;
  return is_now && rises ? track_->values[knot * count + input] : 0;
}

double Forcing::until_knot(double time) const {
  constexpr double reached = 1e-7;  // a step that rounding leaves this short of a knot is there
  if (track_ == nullptr) return HUGE_VAL;
  const Index next = find(time + reached).knot + 1;
  if (next >= std::ssize(track_->time)) return HUGE_VAL;
  return std::max((track_->time[next] - origin_) / units_->time - time, reached);
}

}  // namespace hsde
