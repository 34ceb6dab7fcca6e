#include "model/observation/readout.hpp"

#include "linalg/product.hpp"

namespace hsde {

Readout::Readout(const ModelSpec& model, Index channels, Parameters& parameters)
    : matrix(parameters.add("observation.matrix", channels, model.dim, model.learned.readout)),
      offset(parameters.add("observation.offset", channels, 1, model.learned.readout_offset)) {}

AffineMap Readout::map(const Parameters& parameters) const {
  return {as_matrix(parameters[matrix]), as_matrix(parameters[offset])};
}

void Readout::start(Parameters& parameters, const StartingPoint& start) const {
  std::copy(start.readout.begin(), start.readout.end(), parameters[matrix].data);
  as_matrix(parameters[offset]) = as_vector(start.readout_offset);
}

void Readout::describe(const Parameters& parameters, const Units& units, const AffineMap& to_user,
                       std::vector<NamedArray>& arrays) const {
  const AffineMap user = to_user.after(map(parameters)).after(to_internal(units.states));
  arrays.push_back(named_matrix("observation.matrix", user.matrix));
  arrays.push_back(named_vector("observation.offset", user.offset));
}

void suggest_states_linearly(const AffineMap& mean, const Vector& precision, double prior_precision,
                             StartingPoint& start) {
  const Matrix weighted = mean.matrix.transpose() * precision.asDiagonal();
  Matrix information = weighted.lazyProduct(mean.matrix);
  information.diagonal().array() += prior_precision;
  const Matrix covariance = pseudo_inverse(information);
  const Matrix projection = covariance.lazyProduct(weighted);
  start.projection.assign(projection.data(), projection.data() + projection.size());
  start.projection_offset = to_numbers(-projection.lazyProduct(mean.offset));
  start.state_sd = to_numbers(covariance.diagonal().cwiseSqrt().cwiseMin(0.3));
  start.seen_states = mean.matrix.cols();
}

template <class T>
ReadoutKernel<T>::ReadoutKernel(const Readout& readout, WorkingParameters<T>& parameters)
    : matrix_(parameters[readout.matrix]),
      offset_(parameters[readout.offset]),
      matrix_bar_(parameters.bar(readout.matrix)),
      offset_bar_(parameters.bar(readout.offset)),
      matrix_is_learned_(parameters.learned(readout.matrix)),
      cross_(matrix_.rows, matrix_.cols),
      weighted_(matrix_.rows, matrix_.cols) {}

template <class T>
void ReadoutKernel<T>::apply(ConstLanes<T> states, Lanes<T> out) const {
  multiply(out, matrix_, states);
  for_each_entry(out, [&](Index d, Index j) { out(d, j) += offset_(d); });
}

template <class T>
void ReadoutKernel<T>::moments(const Marginal<T>& q, Lanes<T> mean, Lanes<T> variance) {
  apply(q.mean, mean);
  q.blocks.for_each([&](Range block) {
    multiply(cross_.columns(block), matrix_.columns(block), q.covariance.block(block));
  });
  fill(variance, 0);
  for_each_entry(matrix_, [&](Index d, Index k) { variance(d) += matrix_(d, k) * cross_(d, k); });
}

template <class T>
void ReadoutKernel<T>::covariance(Lanes<T> out) const {
  multiply(out, matrix_, cross_.transposed());
}

template <class T>
void ReadoutKernel<T>::pull_back(const Marginal<T>& q, ConstLanes<T> mean_bar,
                                 ConstLanes<T> curvature, Marginal<T>& q_bar) {
  const bool diagonal = curvature.cols == 1;
  multiply(q_bar.mean, matrix_.transposed(), mean_bar);
  if (diagonal) {
    for_each_entry(matrix_, [&](Index d, Index k) {
      weighted_(d, k) = T{0.5} * matrix_(d, k) * curvature(d);
    });
  } else {
    multiply(weighted_.transposed(), matrix_.transposed(), curvature);
    assign(weighted_, weighted_, T{0.5});
  }
  q.blocks.for_each([&](Range block) {
    multiply(q_bar.covariance.block(block), matrix_.columns(block).transposed(),
             weighted_.columns(block));
  });
  add(offset_bar_, mean_bar);
  if (!matrix_is_learned_) return;
  if (diagonal) {
    scale_rows(weighted_, curvature, cross_);
  } else {
    multiply(weighted_, curvature, cross_);
  }
  for_each_entry(matrix_, [&](Index d, Index k) {
    matrix_bar_(d, k) += mean_bar(d) * q.mean(k) + weighted_(d, k);
  });
}

template class ReadoutKernel<double>;
template class ReadoutKernel<float>;

}  // namespace hsde
