#include "helmholtz/varying_noise.hpp"

#include "base/pack_math.hpp"

namespace hsde {

template <class T>
VaryingNoise<T>::VaryingNoise(ModelKernels<T>& model, Index count) : diffusion_(&model.diffusion) {
  const Index dim = model.model->dim();
  const JetShape shape = JetShape::derivatives(dim, 1);
  for (Index j = 0; j < count; ++j) {
    at_.push_back({NetworkKernel<T>(*model.model->diffusion.network, model.parameters, shape),
                   Batch<T>(dim), Batch<T>(dim, shape.columns())});
  }
  for (auto* batch : {&score_, &ratio_, &slope_, &pull_, &extra_, &residual_, &residual_bar_,
                      &state_bar_, &work_})
    *batch = Batch<T>(dim, count);
  jet_bar_ = Batch<T>(dim, shape.columns());
  column_ = Batch<T>(dim);
}

template <class T>
void VaryingNoise<T>::evaluate(ConstLanes<T> states, ConstLanes<T> deviation,
                               const Eigenframe<T>& frame) {
  const Lanes<T> score = score_.columns(0, states.cols);
  scale_rows(score, frame.precisions, deviation);
  frame.blocks.multiply_left(pull_.columns(0, states.cols), frame.rotation().transposed(), score);
  for (Index j = 0; j < states.cols; ++j) {
    auto& [kernel, state, jet] = at_[j];
    assign(state, states.column(j));
    fill(jet, 0);
    kernel.forward(state, jet);
    for (Index k = 0; k < state.rows; ++k) {
      ratio_(k, j) = exp(2 * (jet(k, 0) - diffusion_->center(k)));
      slope_(k, j) = diffusion_->whitened().basis(k, k) * jet(k, 1 + k);
      extra_(k, j) = T{0.5} * (ratio_(k, j) - 1) * pull_(k, j) - ratio_(k, j) * slope_(k, j);
    }
  }
}

template <class T>
void VaryingNoise<T>::correct(Lanes<T> drift, const Eigenframe<T>& frame) const {
  frame.blocks.multiply_left(drift, frame.rotation(), extra_.column(0), Store::subtract);
}

template <class T>
Pack<T> VaryingNoise<T>::score(Lanes<T> residual, ConstLanes<T> fractions,
                               const Eigenframe<T>& frame) {
  assign(residual_, extra_);
  frame.blocks.multiply_left(residual_, frame.rotation().transposed(), residual, Store::add);
  for_each_entry(residual_, [&](Index k, Index j) {
    residual_bar_(k, j) = fractions(0, j) * residual_(k, j) / ratio_(k, j);
  });
  frame.blocks.multiply_left(residual, frame.rotation(), residual_bar_);
  return T{0.5} * dot<T>(residual_, residual_bar_);
}

template <class T>
ConstLanes<T> VaryingNoise<T>::pull_back(Lanes<T> deviation_bar, Eigenframe<T>& frame) {
  for (Index j = 0; j < residual_.cols; ++j) {
    for (Index k = 0; k < residual_.rows; ++k) {
      const Pack<T> bar = residual_bar_(k, j);
      jet_bar_(k, 0) = bar * (ratio_(k, j) * (pull_(k, j) - 2 * slope_(k, j)) - residual_(k, j));
      diffusion_->center_bar(k) -= jet_bar_(k, 0);
      work_(k, j) = -bar * ratio_(k, j);  // of the slope
      jet_bar_(k, 1 + k) = work_(k, j) * diffusion_->whitened().basis(k, k);
      pull_(k, j) = T{0.5} * bar * (ratio_(k, j) - 1);  // its own gradient, from here on
    }
    fill(column_, 0);
    at_[j].kernel.backward(jet_bar_, column_);
    assign(state_bar_.column(j), column_);
  }
  diffusion_->add_gradient(1, work_, slope_);

  frame.blocks.multiply_left(work_, frame.rotation(), pull_);
  scale_rows(work_, frame.precisions, work_);
  add(deviation_bar, work_);
  frame.blocks.multiply_result(frame.covariance_bar, work_, score_.transposed(), Store::subtract);
  return state_bar_;
}

template class VaryingNoise<double>;
template class VaryingNoise<float>;

}  // namespace hsde
