#include "helmholtz/states.hpp"

#include <utility>

#include "linalg/product.hpp"

namespace hsde {

template <class T>
States<T>::States(ModelKernels<T>& model, StateRule rule, Purpose purpose)
    : States(model, rule, purpose, JetShape::values(rule.chunk())) {}

template <class T>
States<T>::States(ModelKernels<T>& model, StateRule rule, Purpose purpose, int order)
    : States(model, std::move(rule), purpose, JetShape::derivatives(model.model->dim(), order)) {}

template <class T>
States<T>::States(ModelKernels<T>& model, StateRule rule, Purpose purpose, JetShape shape)
    : rule_(std::move(rule)),
      purpose_(purpose),
      shape_(std::move(shape)),
      drift_(model.drift(shape_)) {
  for (auto* batch :
       {&deviation, &deviation_bar, &offset, &state_bar, &points_, &rotated_, &state}) {
    *batch = Batch<T>(model.model->dim(), count());
  }
  for (auto* batch : {&jet, &jet_bar}) *batch = Batch<T>(model.model->dim(), shape_.columns());
}

template <class T>
void States<T>::evaluate(Index first, const Site<T>& site, const Eigenframe<T>& frame) {
  rule_.fill_points<T>(points_, first, *site.draws, purpose_, rotated_.column(0));
  frame.blocks.multiply_left(rotated_, frame.rotation(), points_);
  scale_rows(deviation, frame.roots, rotated_);
  frame.blocks.multiply_left(offset, frame.basis, deviation);
  assign(state, offset);
  add_to_columns(state, site.q->mean);
  fill(jet, 0);
  drift_->forward({state, site.time, site.inputs}, jet);
}

template <class T>
void States<T>::pull_back(Eigenframe<T>& frame, ConstLanes<T> more) {
  fill(state_bar, 0);
  if (more.size() > 0) assign(state_bar, more);
  drift_->backward(jet_bar, state_bar);
  add_columns(frame.mean_bar, state_bar);
  frame.blocks.multiply_left(deviation_bar, frame.basis.transposed(), state_bar, Store::add);
  frame.blocks.multiply_result(frame.root_bar, deviation_bar, rotated_.transposed(), Store::add);
}

template class States<double>;
template class States<float>;

}  // namespace hsde
