#include "helmholtz/gauge.hpp"

namespace hsde {

template <class T>
ReferenceDrift<T>::ReferenceDrift(Gauge gauge, Index dim) : gauge_(gauge) {
  for (auto* batch : {&sigma, &sigma_bar, &matrix, &matrix_bar, &root_rate_, &work_}) {
    *batch = Batch<T>(dim, dim);
  }
  set_identity(sigma);
}

template <class T>
void ReferenceDrift<T>::solve(const Eigenframe<T>& frame) {
  const Blocks blocks = frame.blocks;
  blocks.clear(matrix_bar);
  if (gauge_ == Gauge::symmetric) {  // A S + S A = S' - Sigma
    blocks.for_each_entry(
        [&](Index i, Index j) { matrix(i, j) = frame.covariance_rate(i, j) - sigma(i, j); });
    frame.solve(matrix, blocks);
    return;
  }
  // A = R' R^-1 - Sigma S^-1 / 2, with R' R + R R' = S'
  blocks.for_each_entry([&](Index i, Index j) { root_rate_(i, j) = frame.covariance_rate(i, j); });
  frame.solve_root(root_rate_);
  blocks.for_each_entry([&](Index i, Index j) {
    matrix(i, j) = (root_rate_(i, j) * frame.roots(j) - T{0.5} * sigma(i, j)) * frame.precisions(j);
  });
}

template <class T>
void ReferenceDrift<T>::pull_back(Eigenframe<T>& frame) {
  const Blocks blocks = frame.blocks;
  if (gauge_ == Gauge::symmetric) {
    frame.solve(matrix_bar, blocks);
    blocks.add(frame.covariance_rate_bar, matrix_bar);
    blocks.for_each_entry([&](Index i, Index j) { sigma_bar(i, j) = -matrix_bar(i, j); });
    blocks.multiply_all(work_, matrix_bar, matrix);
    blocks.add(frame.covariance_bar, work_, -2);
    return;
  }
  // The term in Sigma: d(S^-1) = -S^-1 dS S^-1.
  blocks.for_each_entry([&](Index i, Index j) {
    sigma_bar(i, j) = T{-0.5} * matrix_bar(i, j) * frame.precisions(j);
    matrix_bar(i, j) *= frame.roots(j) * frame.precisions(j);
  });
  blocks.multiply_all(work_, sigma, sigma_bar);
  blocks.for_each_entry(
      [&](Index i, Index j) { frame.covariance_bar(i, j) -= frame.precisions(i) * work_(i, j); });

  // The term R' R^-1, first through R^-1, then through R'.
  blocks.multiply_all(work_, root_rate_, matrix_bar);
  blocks.for_each_entry([&](Index i, Index j) {
    frame.root_bar(i, j) -= frame.roots(i) * frame.precisions(i) * work_(i, j);
  });
  frame.solve_root(matrix_bar);
  blocks.add(frame.covariance_rate_bar, matrix_bar);
  blocks.multiply_all(work_, matrix_bar, root_rate_);
  blocks.add(frame.root_bar, work_, -2);
}

template class ReferenceDrift<double>;
template class ReferenceDrift<float>;

}  // namespace hsde
