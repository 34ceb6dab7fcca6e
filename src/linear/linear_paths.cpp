#include "linear/linear_paths.hpp"

#include <cmath>

#include "linalg/product.hpp"
#include "linear/conditional.hpp"
#include "linear/model_system.hpp"

namespace hsde {

LinearPaths::LinearPaths(const LinearSystem& system)
    : drive_{system.input_matrix.cols(), true},
      discretizer_(system.drift.rows(), drive_),
      sound_(discretizer_.prepare(system, 1)),
      states_(system.drift.rows()),
      noise_(states_.rows),
      next_(states_.rows),
      offset_(states_.rows),
      earlier_offset_(states_.rows) {}

LinearPaths::LinearPaths(const Model& model) : LinearPaths(system_of(model)) {}

void LinearPaths::start(ConstLanes<double> states, const Forcing& forcing) {
  forcing_ = forcing;
  assign(states_, states, sound_ ? 1 : NAN);
}

const LinearPaths::Move& LinearPaths::move_over(double length, bool with_noise) {
  constexpr std::size_t most_moves = 128;
  const auto found = moves_.find(length);
  if (found != moves_.end() && (!with_noise || found->second.root.size() > 0)) return found->second;
  if (moves_.size() >= most_moves) moves_.clear();
  const GapMap& map = discretizer_.over(length);
  Move& move = moves_[length] = {matrix_of(map.matrix), matrix_of(map.response)};
  if (with_noise) {
    const Matrix root = semidefinite_root(matrix_of(map.noise));
    move.root = Matrix::Zero(root.rows(), root.rows());
    move.root.leftCols(root.cols()) = root;
  }
  return move;
}

void LinearPaths::set_offset(double time, double length) {
  lengths_.clear();
  drives_.clear();
  cut_at_knots(forcing_, drive_, time, time + length, lengths_, drives_);
  for (Index piece = 0; piece < std::ssize(lengths_); ++piece) {
    const Move& move = move_over(lengths_.size() == 1 ? length : lengths_[piece], false);
    offset_.swap(earlier_offset_);
    offset_ =
        move.response.lazyProduct(as_vector(drives_).segment(piece * drive_.size(), drive_.size()));
    if (piece > 0) offset_ += move.matrix.lazyProduct(earlier_offset_);
  }
}

void LinearPaths::advance(Pack<double> time, Pack<double> interval, Draws<double> draws,
                          Pack<double> sign) {
  constexpr double escaped = 1e9;  // standard deviations from the data
  if (!sound_) return;
  draws.sample.fill(0);
  draws.normal(Purpose::increment, 0, noise_);
  assign(noise_, noise_, sign);

  // Mostly all lanes have one interval, and one time.
  Pack<double> left = if_less(interval, HUGE_VAL, interval, 0);
  for (Index first = 0; first < lanes<double>; ++first) {
    const double length = left[first];
    if (!(length > 0)) continue;
    const Move& move = move_over(length, true);
    multiply(next_, view_of(move.matrix), states_);
    multiply(next_, view_of(move.root), noise_, Store::add);
    for (Index lane = first, last = first; lane < lanes<double>; ++lane) {
      if (left[lane] != length) continue;
      if (lane == first || (drive_.inputs > 0 && time[lane] != time[last])) {
        set_offset(time[lane], length);
      }
      for (Index k = 0; k < states_.rows; ++k) states_(k).set(lane, next_(k)[lane] + offset_(k));
      left.set(lane, 0);
      last = lane;
    }
  }
  assign(states_, states_, if_less(dot<double>(states_, states_), escaped * escaped, 1, NAN));
}

}  // namespace hsde
