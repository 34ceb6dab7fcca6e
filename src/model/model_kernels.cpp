#include "model/model.hpp"

namespace hsde {

template <class T>
ModelKernels<T>::ModelKernels(const Model& of, Blocks blocks)
    : model(&of),
      parameters(of.parameters),
      diffusion(of.diffusion, parameters),
      likelihood(of.likelihood->kernel(parameters, of.units)),
      initial(of.initial, parameters, blocks),
      drawn_(of.parameters.size()),
      work_(of.parameters.size()) {
  if (of.mechanism) mechanism.emplace(*of.mechanism, of.units);
  refresh();
}

template <class T>
void ModelKernels<T>::refresh(std::optional<WeightDraw> draw) {
  std::copy_n(model->parameters.values().begin(), drawn_.size(), drawn_.begin());
  if (draw) {
    for (const WeightPrior& prior : model->drift->priors) prior.draw(*draw, drawn_);
  }
  load(drawn_);
}

template <class T>
void ModelKernels<T>::load(std::span<const double> values) {
  if (mechanism) mechanism->load(values);
  std::ranges::copy(values, work_.begin());
  model->drift->constrain(model->parameters, work_);
  parameters.load(work_);
  diffusion.refresh();
  likelihood->refresh();
  initial.refresh();
}

template <class T>
void ModelKernels<T>::take_lane_gradients(std::span<const Index> entries, Lanes<T> out) {
  diffusion.flush_gradient();
  likelihood->flush_gradient();
  const Lanes<T> all = parameters.bar({0, model->parameters.size(), 1});
  for (Index n = 0; n < out.rows; ++n) out(n) = all(entries[n]);
  fill(all, 0);
}

template <class T>
void ModelKernels<T>::flush_gradient(std::span<double> gradient) {
  std::fill(work_.begin(), work_.end(), 0);
  diffusion.flush_gradient();
  likelihood->flush_gradient();
  parameters.flush_gradient(work_);
  model->drift->constrain(model->parameters, work_);
  for (const WeightPrior& prior : model->drift->priors)
    prior.draw_adjoint(model->parameters, drawn_, work_);
  for (std::size_t i = 0; i < work_.size(); ++i) gradient[i] += work_[i];
}

template class ModelKernels<double>;
template class ModelKernels<float>;

}  // namespace hsde
