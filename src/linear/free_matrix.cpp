#include "linear/free_matrix.hpp"

#include <algorithm>
#include <cmath>

namespace hsde {

Index FreeMatrix::scale_count() const {
  if (form == MatrixForm::plain || form == MatrixForm::skew) return 0;
  return form == MatrixForm::scales ? rows : cols;
}

Index FreeMatrix::size() const {
  if (form == MatrixForm::scales) return rows;
  const bool lower = form == MatrixForm::skew || form == MatrixForm::triangle;
  return scale_count() + (lower ? rows * (rows - 1) / 2 : rows * cols);
}

template <class Visit>
void FreeMatrix::for_entries(Visit visit) const {
  if (form == MatrixForm::scales) return;
  const bool lower = form == MatrixForm::skew || form == MatrixForm::triangle;
  Index at = begin + scale_count();
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < (lower ? i : cols); ++j) visit(i, j, at++);
  }
}

Matrix FreeMatrix::unpack(const Vector& parameters) const {
  Matrix value = Matrix::Zero(rows, cols);
  for_entries([&](Index i, Index j, Index at) {
    value(i, j) = parameters(at);
    if (form == MatrixForm::skew) value(j, i) = -parameters(at);
  });
  for (Index j = 0; j < scale_count(); ++j) {
    const double scale = std::exp(parameters(begin + j));
    if (form == MatrixForm::scales) {
      value(j, 0) = scale;
    } else if (form == MatrixForm::triangle) {
      value(j, j) = 1;
      value.col(j) *= scale;
    } else {
      value.col(j) *= scale / value.col(j).norm();
    }
  }
  return value;
}

void FreeMatrix::pack(const Matrix& value, Vector& parameters) const {
  Vector scales = Vector::Ones(std::max(scale_count(), cols));
  for (Index j = 0; j < scale_count(); ++j) {
    const double scale = form == MatrixForm::scales     ? value(j, 0)
                         : form == MatrixForm::triangle ? value(j, j)
                                                        : value.col(j).norm();
    scales(j) = form == MatrixForm::columns ? scale : std::max(scale, least);
    parameters(begin + j) = std::log(std::max(scale, least));
  }
  for_entries([&](Index i, Index j, Index at) {
    parameters(at) = scales(j) > 0 ? value(i, j) / scales(j) : static_cast<double>(i == j % rows);
  });
}

void FreeMatrix::pull_back(const Vector& parameters, const Matrix& adjoint,
                           Vector& gradient) const {
  const Matrix value = unpack(parameters);
  Vector scales = Vector::Ones(std::max(scale_count(), cols));
  for (Index j = 0; j < scale_count(); ++j) {
    scales(j) = std::exp(parameters(begin + j));
    gradient(begin + j) =
        form == MatrixForm::scales ? adjoint(j, 0) * value(j, 0) : adjoint.col(j).dot(value.col(j));
  }
  if (form == MatrixForm::columns) {
    Vector squares = Vector::Zero(cols);
    for_entries([&](Index, Index j, Index at) { squares(j) += parameters(at) * parameters(at); });
    for_entries([&](Index i, Index j, Index at) {
      gradient(at) = adjoint(i, j) * scales(j) / std::sqrt(squares(j)) -
                     gradient(begin + j) * parameters(at) / squares(j);
    });
    return;
  }
  for_entries([&](Index i, Index j, Index at) {
    gradient(at) = adjoint(i, j) * scales(j) - (form == MatrixForm::skew ? adjoint(j, i) : 0);
  });
}

double FreeMatrix::add_sparsity(Index i, Index j, Index at, const Vector& parameters,
                                Vector& gradient) const {
  // The weight, and its derivatives by the logarithms of the two scales that it depends on.
  double weight = information, by_row = 0, by_column = 0;
  const Index scales = noise_begin.value_or(begin);
  if (noise_begin) {
    by_row = -2 * information * std::exp(-2 * parameters(scales + i));
    by_column = -2 * information * std::exp(-2 * parameters(scales + j));
    weight = -(by_row + by_column) / 2;
  } else if (form == MatrixForm::triangle) {
    weight *= std::exp(2 * (parameters(scales + j) - parameters(scales + i)));
    by_column = 2 * weight;
    by_row = -by_column;
  }
  const double entry = parameters(at);
  const double slope = sparsity * entry / (1 + weight * entry * entry);
  gradient(at) += 2 * weight * slope;
  if (by_row != 0) {
    gradient(scales + i) += slope * entry * by_row;
    gradient(scales + j) += slope * entry * by_column;
  }
  return sparsity * std::log1p(weight * entry * entry);
}

double FreeMatrix::add_prior(const Vector& parameters, Vector& gradient) const {
  double cost = 0;
  for (Index at = begin; at < begin + scale_count(); ++at) {
    const double log_ratio = parameters(at) - std::log(typical);
    const double square = std::exp(2 * log_ratio);
    cost += pull * (square / 2 - log_ratio - 0.5);
    gradient(at) += pull * (square - 1);
  }
  if (form == MatrixForm::columns) {
    Vector excess = Vector::Constant(cols, -1);
    for_entries([&](Index, Index j, Index at) { excess(j) += parameters(at) * parameters(at); });
    for_entries([&](Index, Index j, Index at) { gradient(at) += 4 * excess(j) * parameters(at); });
    return cost + excess.squaredNorm();
  }
  const double precision = 1 / (spread * spread);
  for_entries([&](Index i, Index j, Index at) {
    const double entry = parameters(at);
    cost += precision * entry * entry / 2;
    gradient(at) += precision * entry;
    if (sparsity > 0) cost += add_sparsity(i, j, at, parameters, gradient);
  });
  return cost;
}

void FreeMatrix::describe(const Vector& parameters, Vector& lower, Vector& variances) const {
  for (Index at = begin; at < begin + scale_count(); ++at) {
    lower(at) = std::log(least);
    variances(at) = scale_variance;
  }
  for_entries([&](Index i, Index j, Index at) {
    // An entry of a triangle is the coefficient of a regression of row i on row j.
    const double log_ratio = form == MatrixForm::triangle
                                 ? parameters(begin + i) - parameters(begin + j)
                             : form == MatrixForm::columns ? -parameters(begin + j)
                                                           : 0;
    lower(at) = -HUGE_VAL;
    variances(at) = std::min(entry_variance * std::exp(2 * log_ratio), 0.1 * spread * spread);
  });
}

}  // namespace hsde
