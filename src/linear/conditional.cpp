#include "linear/conditional.hpp"

#include <cmath>

namespace hsde {
namespace {

/// Householder's reflections of [diagonal I, 0; rows], until the first `count` columns of `rows`
/// vanish. Returns the upper rows, which are triangular in those columns.
Matrix reflect_columns(Matrix& rows, Index count, double diagonal) {
  const Index height = rows.rows(), width = rows.cols();
  Matrix upper = Matrix::Zero(count, width);
  for (Index j = 0; j < count; ++j) {
    double* const top = &upper(j, 0);
    for (Index i = 0; i < height; ++i) {
      const double* const row = &rows(i, 0);
      const double weight = row[j];
#pragma omp simd
      for (Index c = j; c < width; ++c) top[c] += weight * row[c];
    }
    const double square = diagonal * diagonal + top[j];
    if (square < 1e-280) {
      upper.row(j).setZero();
      continue;
    }
    const double length = std::sqrt(square), inverse = 1 / length;
    for (Index c = j + 1; c < width; ++c) top[c] *= inverse;
    top[j] = length;
    for (Index i = 0; i < height; ++i) {
      double* const row = &rows(i, 0);
      const double weight = row[j] / (length + diagonal);
#pragma omp simd
      for (Index c = j + 1; c < width; ++c) row[c] -= weight * top[c];
    }
  }
  return upper;
}

/// With every matrix at its largest, so that all messages have one size.
Matrix to_message(const ScanElement& element) {
  const Index k = element.evidence.states;
  Matrix message = Matrix::Zero(k, 3 * k + 2);
  message.topLeftCorner(element.evidence.rows.rows(), k + 1) = element.evidence.rows;
  message.middleCols(k + 1, element.next.matrix.cols()) = element.next.matrix;
  message.col(2 * k + 1) = element.next.offsets;
  message.middleCols(2 * k + 2, element.next.root.cols()) = element.next.root;
  return message;
}

ScanElement from_message(const Matrix& message) {
  const Index k = message.rows();
  return {{k, message.leftCols(k + 1)},
          {message.middleCols(k + 1, k), message.col(2 * k + 1), message.rightCols(k)}};
}

/// Sends to the rank `distance` on, and receives from the rank as far back: the identity if there
/// is none.
ScanElement pass_element(const Communicator& comm, const ScanElement& element, int distance) {
  const auto peer = [&](int rank) {
    return rank >= 0 && rank < comm.size() ? rank : MPI_PROC_NULL;
  };
  const Matrix sent = to_message(element);
  Matrix received = to_message(ScanElement::identity(element.evidence.states));
  const auto count = static_cast<int>(sent.size());
  check_mpi(MPI_Sendrecv(sent.data(), count, MPI_DOUBLE, peer(comm.rank() + distance), 0,
                         received.data(), count, MPI_DOUBLE, peer(comm.rank() - distance), 0,
                         comm.get(), MPI_STATUS_IGNORE));
  return from_message(received);
}

ScanElement scan_ranks(const Communicator& comm, const ScanElement& mine, int direction) {
  ScanElement joined = pass_element(comm, mine, direction);
  for (int distance = 1; distance < comm.size() - 1; distance *= 2) {
    const ScanElement farther = pass_element(comm, joined, direction * distance);
    joined = direction > 0 ? join(farther, joined) : join(joined, farther);
  }
  return joined;
}

}  // namespace

Conditional Conditional::identity(Index states, Index trials) {
  return {Matrix::Identity(states, states), Matrix::Zero(states, trials), Matrix(states, 0)};
}

Conditional Conditional::law(const Gaussian& gaussian, Index trials) {
  return {Matrix(gaussian.mean.size(), 0), gaussian.mean.replicate(1, trials),
          semidefinite_root(gaussian.covariance)};
}

void Evidence::add(const Matrix& more) {
  Matrix all(rows.rows() + more.rows(), rows.cols());
  all.topRows(rows.rows()) = rows;
  all.bottomRows(more.rows()) = more;
  rows = all.rows() > states ? reflect_columns(all, states, 0) : std::move(all);
}

// Cholesky's method, with the pivot that has kept most of its variance. So the states' scales do
// not matter, and those of a smooth chain differ by many powers of ten.
Matrix semidefinite_root(const Matrix& covariance) {
  const Index size = covariance.rows();
  if (!covariance.allFinite()) return Matrix::Constant(size, size, NAN);
  Matrix rest = covariance, rows(size, size);
  Index rank = 0;
  for (; rank < size; ++rank) {
    Index pivot = -1;
    double most = 4e-16 * static_cast<double>(rank);
    for (Index i = 0; i < size; ++i) {
      if (covariance(i, i) <= 0 || rest(i, i) <= most * covariance(i, i)) continue;
      most = rest(i, i) / covariance(i, i);
      pivot = i;
    }
    if (pivot < 0) break;
    const double inverse = 1 / std::sqrt(rest(pivot, pivot));
    for (Index i = 0; i < size; ++i) {
      // A correlation above one is rounding.
      const double bound =
          std::sqrt(std::max(rest(i, i), 0.0) + 4e-16 * std::abs(covariance(i, i)));
      rows(rank, i) = std::clamp(rest(pivot, i) * inverse, -bound, bound);
    }
    for (Index i = 0; i < size; ++i) rest.row(i) -= rows(rank, i) * rows.row(rank);
    rest.row(pivot).setZero();
    rest.col(pivot).setZero();
  }
  return rows.topRows(rank).transpose();
}

Conditional chain(const Conditional& first, const Conditional& second) {
  const Index states = second.root.rows();
  Matrix roots(first.root.cols() + second.root.cols(), states);
  roots.topRows(first.root.cols()) = product(second.matrix, first.root).transpose();
  roots.bottomRows(second.root.cols()) = second.root.transpose();
  if (roots.rows() > states) roots = reflect_columns(roots, states, 0);
  return {product(second.matrix, first.matrix),
          product(second.matrix, first.offsets) + second.offsets, roots.transpose()};
}

// The rows [I, 0, 0; Z root, Z matrix, Z offsets + e] act on (z, x, 1). Reflected, the upper ones
// [U, V, w] say that U z + V x + w is standard normal, and the lower ones no longer involve z.
Conditional given_evidence(const Conditional& step, Evidence& evidence, double* log_shrinkage) {
  const Index rank = step.root.cols(), inputs = step.matrix.cols(), trials = step.offsets.cols();
  Matrix map(evidence.states, rank + inputs + trials);
  map.leftCols(rank) = step.root;
  map.middleCols(rank, inputs) = step.matrix;
  map.rightCols(trials) = step.offsets;
  Matrix rows = product(evidence.rows.leftCols(evidence.states), map);
  rows.rightCols(trials) += evidence.rows.rightCols(trials);
  const Matrix upper = reflect_columns(rows, rank, 1);
  evidence = {inputs, rows.rightCols(inputs + trials)};
  if (log_shrinkage != nullptr) *log_shrinkage += upper.diagonal().array().log().sum();

  // Back-substitution for z, carried out on the rows of the map.
  for (Index i = 0; i < map.rows(); ++i) {
    double* const row = &map(i, 0);
    for (Index j = 0; j < rank; ++j) {
      const double* const top = &upper(j, 0);
      const double weight = row[j] /= top[j];
#pragma omp simd
      for (Index c = j + 1; c < rank + inputs + trials; ++c) row[c] -= weight * top[c];
    }
  }
  return {map.middleCols(rank, inputs), map.rightCols(trials), map.leftCols(rank)};
}

ScanElement join(const ScanElement& first, const ScanElement& second) {
  Evidence evidence = second.evidence;
  const Conditional middle = given_evidence(first.next, evidence);
  evidence.add(first.evidence.rows);
  return {std::move(evidence), chain(middle, second.next)};
}

ScanElement join_earlier_ranks(const Communicator& comm, const ScanElement& mine) {
  return scan_ranks(comm, mine, 1);
}

ScanElement join_later_ranks(const Communicator& comm, const ScanElement& mine) {
  return scan_ranks(comm, mine, -1);
}

}  // namespace hsde
