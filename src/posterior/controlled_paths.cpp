#include "posterior/controlled_paths.hpp"

#include "base/pack_math.hpp"
#include "linalg/factor.hpp"
#include "linalg/product.hpp"
#include "model/heun.hpp"

namespace hsde {

template <class T>
ControlledPaths<T>::ControlledPaths(const SimulatedPosterior& family, const Partition& partition,
                                    ModelKernels<T>& model)
    : first(family.dim),
      family_(&family),
      partition_(&partition),
      model_(&model),
      dim_(family.dim),
      encoder_(family.encoder, partition, model.parameters, true),
      first_network_(family.first, model.parameters, JetShape::values(1), true),
      aim_(family.aim, model.parameters, JetShape::values(1), true),
      control_(family.control, model.parameters, JetShape::values(1)),
      drifts_{model.drift(JetShape::values(1)), model.drift(JetShape::values(1))},
      end_inputs_(model.model->inputs()) {
  const Slot aim = family.aim.layers[0].weight;
  for (auto* batch : {&context_, &context_bar_}) *batch = Batch<T>(aim.cols);
  for (auto* batch : {&shift_, &shift_bar_}) *batch = Batch<T>(aim.rows);
  for (auto* batch : {&packed_, &packed_bar_}) *batch = Batch<T>(dim_ + triangle_size(dim_));
  for (auto* batch : {&factor_, &factor_bar_}) *batch = Batch<T>(dim_, dim_);
  for (auto* batch : {&seen_, &seen_bar_}) *batch = Batch<T>(family.control.layers[0].weight.cols);
  for (auto* batch : {&first_noise_, &guess_, &v_, &noise_, &shock_, &slope_, &work_})
    *batch = Batch<T>(dim_);
}

template <class T>
void ControlledPaths<T>::gather_context(Index row) {
  const Index step = encoder_.step_of(row);
  const Index units = encoder_.states.cols;
  assign(context_.middle_rows(0, units), encoder_.states.transposed().column(step));
  assign(context_.middle_rows(units, encoder_.inputs.cols),
         encoder_.inputs.transposed().column(step));
}

template <class T>
void ControlledPaths<T>::context_adjoint(Index row) {
  add(encoder_.states_bar.transposed().column(encoder_.step_of(row)),
      context_bar_.middle_rows(0, encoder_.states.cols));
  fill(context_bar_, 0);
}

template <class T>
void ControlledPaths<T>::load(const SegmentBatch<T>& batch) {
  batch_ = batch;
  encoder_.load(batch);
  gather_context(0);
  fill(packed_, 0);
  first_network_.forward(context_, packed_);
  assign(first.mean, packed_.middle_rows(0, dim_));
  unpack_factor(factor_, packed_.middle_rows(dim_, triangle_size(dim_)));
  multiply_symmetric(first.covariance, factor_, factor_.transposed());
}

template <class T>
void ControlledPaths<T>::draw_first(const Draws<T>& draws, Pack<T> sign, Lanes<T> x) {
  draws.normal(Purpose::initial_state, 0, first_noise_);
  assign(first_noise_, first_noise_, sign);
  multiply(x, factor_, first_noise_);
  add(x, first.mean);
}

template <class T>
void ControlledPaths<T>::load_adjoint(ConstLanes<T> x_bar, const Marginal<T>& first_bar) {
  multiply(factor_bar_, first_bar.covariance, factor_);
  assign(factor_bar_, factor_bar_, 2);
  multiply(factor_bar_, x_bar, first_noise_.transposed(), Store::add);
  unpack_factor_adjoint(packed_bar_.middle_rows(dim_, triangle_size(dim_)), factor_, factor_bar_);
  for (Index k = 0; k < dim_; ++k) packed_bar_(k) = first_bar.mean(k) + x_bar(k);
  gather_context(0);
  first_network_.backward(packed_bar_, context_bar_);
  context_adjoint(0);
  encoder_.store_gradient();
}

template <class T>
void ControlledPaths<T>::aim_at(Index row) {
  gather_context(row_ = row);
  fill(shift_, 0);
  aim_.forward(context_, shift_);
}

template <class T>
void ControlledPaths<T>::aim_adjoint() {
  aim_.backward(shift_bar_, context_bar_);
  fill(shift_bar_, 0);
  context_adjoint(row_);
}

template <class T>
void ControlledPaths<T>::load_inputs(Pack<T> time, Lanes<T> inputs) const {
  if (inputs.rows == 0) return;
  const Pack<T> length = batch_.gather([](const Segment& s) { return s.length; });
  batch_.load_inputs(*partition_->trial_times, model_->model->units,
                     if_less(0, length, time / length, 0), inputs);
}

template <class T>
Pack<T> ControlledPaths<T>::take(const Step& step, Draws<T> draws, Pack<T> sign, Lanes<T> x) {
  constexpr T inset = 0.01;  // of a step, since a held input has two values at a knot
  const Pack<T> h = length_ = step.length;
  const Pack<T> root = sqrt(h);
  const Lanes<T> start = seen_.middle_rows(0, dim_);
  const Lanes<T> inputs = seen_.middle_rows(dim_ + SimulatedPosterior::clocks, end_inputs_.rows);
  assign(start, x);
  const Pack<T> left = min(max(time_of(row_) - step.time, 0), 5);
  seen_(dim_) = 2 * exp(-left) - 1;
  seen_(dim_ + 1) = 2 * exp(-5 * left) - 1;
  load_inputs(step.time + inset * h, inputs);
  load_inputs(step.time + (1 - inset) * h, end_inputs_);
  fill(v_, 0);
  control_.forward(seen_, v_, shift_);

  for (Index lane = 0; lane < lanes<T>; ++lane)
    draws.sample[lane] = static_cast<std::uint32_t>(step.number[lane]);
  draws.normal(Purpose::increment, 0, noise_);
  for (Index k = 0; k < dim_; ++k) noise_(k) = sign * noise_(k) + root * v_(k);
  model_->diffusion.center_at(start);
  const Coordinates<T>& g = model_->diffusion.whitened();
  g.apply(shock_, g.basis, noise_);

  fill(slope_, 0);
  drifts_[0]->forward({start, step.time, inputs}, slope_);
  assign(work_, shock_);
  heun_step<Pack<T>>(x, slope_, h, work_, root, [&](ConstLanes<T> at, Lanes<T> slope) {
    assign(guess_, at);
    fill(slope, 0);
    drifts_[1]->forward({guess_, step.time + h, end_inputs_}, slope);
  });
  return T{0.5} * h * dot<T>(v_, v_);
}

// guess = x + h f(x) + sqrt(h) shock,   x' = guess + h (f(guess) - f(x)) / 2
template <class T>
void ControlledPaths<T>::take_adjoint(Pack<T> weight, Lanes<T> x_bar) {
  const Pack<T> h = length_;
  const Pack<T> root = sqrt(h);
  const Lanes<T> slope_bar = slope_;
  const Lanes<T> shock_bar = work_;
  const Lanes<T> v_bar = noise_;
  assign(slope_bar, x_bar, T{0.5} * h);
  drifts_[1]->backward(slope_bar, x_bar);  // which is now that of the guess
  for (Index k = 0; k < dim_; ++k) slope_bar(k) = h * x_bar(k) - slope_bar(k);
  assign(shock_bar, x_bar, root);
  drifts_[0]->backward(slope_bar, x_bar);

  const Coordinates<T>& g = model_->diffusion.whitened();
  g.apply(v_bar, g.basis.transposed(), shock_bar);
  model_->diffusion.add_gradient(1, shock_bar, shock_);
  model_->diffusion.pull_back_center(x_bar);
  for (Index k = 0; k < dim_; ++k) v_bar(k) = root * v_bar(k) + weight * h * v_(k);
  fill(seen_bar_, 0);
  control_.backward(v_bar, seen_bar_);
  add(x_bar, seen_bar_.middle_rows(0, dim_));
  add(shift_bar_, control_.shift_bar());
}

template class ControlledPaths<double>;
template class ControlledPaths<float>;

}  // namespace hsde
