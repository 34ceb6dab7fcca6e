#include "model/drift/gaussian_process.hpp"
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
  std::ranges::copy(values, work_.begin());
  model->drift->to_kernel(model->parameters, work_);
  load_as_read(work_);
}

template <class T>
void ModelKernels<T>::load_as_read(std::span<const double> values) {
  if (mechanism) mechanism->load(values);
  parameters.load(values);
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
  model->drift->from_kernel(model->parameters, work_);
  for (const WeightPrior& prior : model->drift->priors)
    prior.draw_adjoint(model->parameters, drawn_, work_);
  for (std::size_t i = 0; i < work_.size(); ++i) gradient[i] += work_[i];
}

template <class T>
double ModelKernels<T>::penalty(std::span<double> gradient) {
  const double of_initial = initial.penalty();
  for (const Slot slot : {model->initial.mean, model->initial.precision_factor})
    parameters.flush_gradient(gradient, slot);
  const GaussianProcess* const process = model->drift->process();
  return of_initial +
         (process != nullptr ? process->penalty(model->parameters, model->diffusion, gradient)
                             : 0) +
         model->drift->penalty(model->parameters, gradient) +
         model->diffusion.penalty(model->parameters, gradient) +
         model->likelihood->penalty(model->parameters, gradient);
}

template class ModelKernels<double>;
template class ModelKernels<float>;

}  // namespace hsde
