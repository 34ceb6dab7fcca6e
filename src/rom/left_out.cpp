#include "rom/left_out.hpp"

#include <algorithm>

namespace hsde {
namespace {

void put_back(Matrix& rest, const Decomposition& basis) {
  rest.noalias() += basis.coefficients.transpose() * basis.modes;
}

/// Sorts the `training` frames into two folds, and returns those. Neighbouring frames are alike, so
/// they stay together; and a transient has stages, so the folds take turns.
std::pair<Range, Range> fold(Matrix& snapshots, Range training) {
  const Index blocks = std::min<Index>(training.size(), 16);
  Index middle = training.begin;
  for (Index frame = training.begin; frame < training.end; ++frame) {
    if ((frame - training.begin) * blocks / training.size() % 2 == 0)
      snapshots.row(middle++).swap(snapshots.row(frame));
  }
  return {{training.begin, middle}, {middle, training.end}};
}

}  // namespace

// Modes fit their own frames better than any others, so each fold is judged by the other's.
Vector left_out_of_new_frames(const Communicator& comm, Matrix& rest, Range training,
                              const Decomposition& basis) {
  put_back(rest, basis);
  const auto [one, other] = fold(rest, training);
  Vector squares = Vector::Zero(rest.cols());
  for (const auto& [seen, unseen] : {std::pair{one, other}, {other, one}}) {
    const Decomposition of_fold = decompose(comm, rest, seen, {basis.modes.rows()});
    for (Index frame = unseen.begin; frame < unseen.end; ++frame)
      squares += rest.row(frame).cwiseAbs2();
    put_back(rest, of_fold);
  }
  return squares / training.size();
}

}  // namespace hsde
