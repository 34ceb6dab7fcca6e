#include "helmholtz/eigenframe.hpp"

namespace hsde {

template <class T>
Eigenframe<T>::Eigenframe(Blocks pattern) : blocks(pattern), eigensolver_(pattern) {
  for (auto* column : {&roots, &precisions, &mean_rate, &mean_bar, &mean_rate_bar}) {
    *column = Batch<T>(blocks.dim);
  }
  for (auto* matrix : {&basis, &inverse, &covariance_rate, &covariance_bar, &covariance_rate_bar,
                       &root_bar, &work_}) {
    *matrix = Batch<T>(blocks.dim, blocks.dim);
  }
}

template <class T>
void Eigenframe<T>::enter(const Marginal<T>& q, const Coordinates<T>& coordinates) {
  coordinates.apply(blocks, basis, coordinates.inverse, q.covariance);
  coordinates.apply(blocks, work_, coordinates.inverse, basis.transposed());
  eigensolver_.decompose(work_);
  coordinates.apply(blocks, basis, coordinates.basis, rotation().transposed());
  coordinates.apply(blocks, inverse.transposed(), coordinates.inverse.transposed(),
                    rotation().transposed());

  const ConstLanes<T> s = variances();
  for (Index i = 0; i < s.rows; ++i) {
    roots(i) = sqrt(s(i));
    precisions(i) = 1 / s(i);
  }
  blocks.multiply_left(mean_rate, inverse, q.mean_rate);
  congruence(covariance_rate, q.covariance_rate);

  for (auto* bar : {&mean_bar, &mean_rate_bar}) fill(*bar, 0);
  for (auto* bar : {&covariance_bar, &covariance_rate_bar, &root_bar}) blocks.clear(*bar);
}

template <class T>
void Eigenframe<T>::leave(Marginal<T>& q_bar) {
  solve_root(root_bar);  // from dR R + R dR = dS
  blocks.add(covariance_bar, root_bar);
  assign(q_bar.mean, mean_bar);
  blocks.multiply_left(q_bar.mean_rate, inverse.transposed(), mean_rate_bar);
  congruence_adjoint(q_bar.covariance, covariance_bar);
  congruence_adjoint(q_bar.covariance_rate, covariance_rate_bar);
}

template <class T>
void Eigenframe<T>::congruence(Lanes<T> out, ConstLanes<T> a) {
  blocks.multiply_all(work_, inverse, a);
  blocks.multiply_all_symmetric(out, work_, inverse.transposed());
}

template <class T>
void Eigenframe<T>::congruence_adjoint(Lanes<T> out, Lanes<T> a_bar) {
  blocks.for_each([&](Range block) { symmetrize(a_bar.block(block)); });
  blocks.multiply_all(work_, a_bar, inverse);
  blocks.multiply_all_symmetric(out, inverse.transposed(), work_);
}

template <class T>
void Eigenframe<T>::divide(Blocks pattern, Lanes<T> c, ConstLanes<T> diagonal) {
  pattern.for_each_lower([=](Index i, Index j) {
    c(i, j) = c(j, i) = T{0.5} * (c(i, j) + c(j, i)) / (diagonal(i) + diagonal(j));
  });
}

template class Eigenframe<double>;
template class Eigenframe<float>;

}  // namespace hsde
