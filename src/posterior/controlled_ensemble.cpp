#include "posterior/controlled_ensemble.hpp"

namespace hsde {

ControlledEnsemble::ControlledEnsemble(const SimulatedPosterior& family, const Partition& partition,
                                       ModelKernels<double>& model, Index columns,
                                       const Draws<double>& key, bool mirrored)
    : states(family.dim, columns),
      paths_(family, partition, model),
      draws_(key),
      mirrored_(mirrored) {}

void ControlledEnsemble::start(const SegmentBatch<double>& batch, Pack<double> first,
                               Index stride) {
  first_ = first;
  stride_ = stride;
  paths_.load(batch);
  rewind();
}

Pack<double> ControlledEnsemble::enter(Index column) {
  Pack<double> sign = 1;
  for (Index lane = 0; lane < lanes<double>; ++lane) {
    const Index path = static_cast<Index>(first_[lane]) + column * stride_;
    draws_.unit[lane] = static_cast<std::uint32_t>(mirrored_ ? path / 2 : path);
    if (mirrored_ && path % 2 == 1) sign.set(lane, -1);
  }
  return sign;
}

void ControlledEnsemble::rewind() {
  time_ = taken_ = 0;
  for (Index j = 0; j < states.cols; ++j) {
    const Pack<double> sign = enter(j);
    paths_.draw_first(draws_, sign, states.column(j));
  }
}

void ControlledEnsemble::go_to(Pack<double> time) {
  if (any_less(time, time_)) rewind();
  for (Index row = 1; row < paths_.rows(); ++row) {
    const Pack<double> from = max(time_, paths_.time_of(row - 1));
    const Pack<double> to = min(time, paths_.time_of(row));
    if (!any_less(from, to)) continue;
    paths_.aim_at(row);
    paths_.for_each_step(from, to, taken_, [&](const ControlledPaths<double>::Step& step) {
      for (Index j = 0; j < states.cols; ++j) {
        const Pack<double> sign = enter(j);
        paths_.take(step, draws_, sign, states.column(j));
      }
    });
  }
  time_ = time;
}

}  // namespace hsde
