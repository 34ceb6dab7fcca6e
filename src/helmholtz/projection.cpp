#include "helmholtz/projection.hpp"

#include "helmholtz/hermite.hpp"
#include "linalg/product.hpp"

namespace hsde {

template <class T>
LinearProjection<T>::LinearProjection(Index dim) : excess(dim, dim), excess_bar(dim, dim) {}

template <class T>
void LinearProjection<T>::solve(ConstLanes<T> jacobian, const Eigenframe<T>& frame) {
  const ConstLanes<T> s = frame.variances();
  for_each_entry(excess, [&](Index i, Index j) { excess(i, j) = -2 * jacobian(i, j) * s(j); });
  frame.blocks.add(excess, frame.covariance_rate);
  for (Index i = 0; i < s.rows; ++i) excess(i, i) -= 1;
  frame.solve(excess, s.rows);
  fill(excess_bar, 0);
}

template <class T>
Pack<T> LinearProjection<T>::energy(Pack<T> weight, const Eigenframe<T>& frame) const {
  Pack<T> total = 0;
  for (Index i = 0; i < excess.rows; ++i) {
    total += frame.variances()(i) * dot<T>(excess.middle_rows(i, 1), excess.middle_rows(i, 1));
  }
  return T{0.5} * weight * total;
}

// With Y S + S Y = sym(P_bar):  S'_bar = Y,  J_bar = -2 Y S,  S_bar = -2 sym(Y (J + P)). The energy
// adds weight S P to P_bar, and so weight P / 2 to Y; and weight P P / 2 to S_bar.
template <class T>
void LinearProjection<T>::pull_back(Pack<T> weight, ConstLanes<T> jacobian, Lanes<T> jacobian_bar,
                                    Eigenframe<T>& frame) {
  const Lanes<T> y = excess_bar;
  const ConstLanes<T> p = excess;
  const ConstLanes<T> s = frame.variances();
  frame.solve(y, s.rows);
  frame.blocks.add(frame.covariance_rate_bar, y);
  frame.blocks.add(frame.covariance_rate_bar, p, T{0.5} * weight);
  for_each_entry(y, [=](Index i, Index j) {
    y(i, j) = 2 * y(i, j) + weight * p(i, j);
    jacobian_bar(i, j) -= y(i, j) * s(j);
  });
  frame.blocks.multiply_result(frame.covariance_bar, y, jacobian, Store::subtract);
  add(y, p, T{-0.5} * weight);
  frame.blocks.multiply_result(frame.covariance_bar, y, p.transposed(), Store::subtract);
}

template <class T>
TensorProjection<T>::TensorProjection(Index dim, int degree, Index states)
    : degree_(degree),
      inverse_factorial_(T{1} / (degree == 2 ? 2 : 6)),
      symmetry_(dim, degree + 1),
      field_(dim, power(dim, degree)),
      field_bar_(dim, field_.cols),
      hermite_(field_.cols, states),
      hermite_bar_(field_.cols, states),
      tensor_work_(dim, field_.cols),
      orbit_work_(symmetry_.orbits()),
      matrix_work_(dim, dim) {}

// Psi is the mean of T over which index comes first, with the weights 1 / s of that index.
template <class T>
void TensorProjection<T>::solve(ConstLanes<T> coefficient, const Eigenframe<T>& frame) {
  scale_rows(tensor_work_, frame.precisions, coefficient);
  solve_symmetric(tensor_work_, frame);
  assign(field_, coefficient, inverse_factorial_);
  add(field_, tensor_work_, -inverse_factorial_);
  fill(field_bar_, 0);
}

/// Solves (mean over k of S^-1 on index k) Y = sym(tensor), in place.
template <class T>
void TensorProjection<T>::solve_symmetric(Lanes<T> tensor, const Eigenframe<T>& frame) {
  const Lanes<T> flat = tensor.reshaped(1, tensor.size());
  symmetry_.symmetrize<T>(flat, orbit_work_);
  for (Index entry = 0; entry < flat.cols; ++entry) {
    Pack<T> total = 0;
    for (Index k = 0, rest = entry; k <= degree_; ++k, rest /= tensor.rows) {
      total += frame.precisions(rest % tensor.rows);
    }
    flat(0, entry) *= static_cast<T>(degree_ + 1) / total;
  }
}

template <class T>
void TensorProjection<T>::add_field(Lanes<T> out, ConstLanes<T> deviation,
                                    const Eigenframe<T>& frame) {
  for (Index j = 0; j < out.cols; ++j) {
    hermite(degree_, hermite_.column(j), deviation.column(j), frame.variances());
  }
  multiply(out, field_, hermite_.columns(0, out.cols), Store::add);
}

template <class T>
void TensorProjection<T>::add_field_adjoint(ConstLanes<T> out_bar, ConstLanes<T> deviation,
                                            Lanes<T> deviation_bar, Eigenframe<T>& frame) {
  multiply(field_bar_, out_bar, hermite_.transposed(), Store::add);
  multiply(hermite_bar_, field_.transposed(), out_bar);
  for (Index j = 0; j < out_bar.cols; ++j) {
    hermite_adjoint<T>(degree_, hermite_bar_.column(j), deviation.column(j), frame.variances(),
                       deviation_bar.column(j), frame.covariance_bar);
  }
}

// With Y from the same solve on C_bar:  T_bar = C_bar - S^-1 Y,  (S^-1)_bar = -Y C^T.
template <class T>
void TensorProjection<T>::pull_back(Lanes<T> coefficient_bar, Eigenframe<T>& frame) {
  add(coefficient_bar, field_bar_, inverse_factorial_);
  const Lanes<T> y = field_bar_;
  solve_symmetric(y, frame);
  scale_rows(y, frame.precisions, y);
  add(coefficient_bar, y, -inverse_factorial_);
  multiply(matrix_work_, y, field_.transposed());
  for_each_entry(matrix_work_, [&](Index i, Index j) {
    frame.covariance_bar(i, j) += matrix_work_(i, j) * frame.precisions(j);
  });
}

template class LinearProjection<double>;
template class LinearProjection<float>;
template class TensorProjection<double>;
template class TensorProjection<float>;

}  // namespace hsde
