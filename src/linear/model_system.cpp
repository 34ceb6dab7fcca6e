#include "linear/model_system.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/factor.hpp"

namespace hsde {
namespace {

/// Empty if there is no such block.
Slot slot_named(const Parameters& parameters, std::string_view name) {
  for (const Parameters::Block& block : parameters.blocks()) {
    if (block.name == name) return block.slot;
  }
  return {};
}

Matrix lower_of(const SystemLayout::Root& root, std::span<const double> values) {
  const View<const double> packed = root.slot.in(values.data());
  if (!root.diagonal) return from_packed_factor(packed, root.dim);
  Matrix lower = Matrix::Zero(root.dim, root.dim);
  for (Index i = 0; i < root.dim; ++i) lower(i, i) = std::exp(packed(i));
  return lower;
}

void lower_of_adjoint(const SystemLayout::Root& root, const Matrix& lower,
                      const Matrix& lower_gradient, std::span<double> gradient) {
  const View<double> packed = root.slot.in(gradient.data());
  for (Index i = 0; i < root.dim; ++i) {
    double& log_scale = packed(root.diagonal ? i : packed_diagonal(i));
    for (Index j = 0; j <= i; ++j) log_scale += lower_gradient(i, j) * lower(i, j);
    if (root.diagonal) continue;
    for (Index j = 0; j < i; ++j)
      packed(triangle_size(i) + j) += lower_gradient(i, j) * lower(i, i);
  }
}

Matrix times_own_transpose(const Matrix& a) {
  const Matrix square = product(a, a.transpose());
  return (square + square.transpose()) / 2;
}

/// Cholesky's factor, with each pivot kept above what rounding leaves of its variance.
Matrix jittered_lower(const Matrix& covariance) {
  constexpr double least_variance = 1e-20;
  const Index dim = covariance.rows();
  const Vector scale = covariance.diagonal().cwiseMax(least_variance).cwiseSqrt();
  Matrix correlation = covariance.cwiseQuotient(scale.lazyProduct(scale.transpose()));
  for (double jitter = 0; jitter < 1; jitter = std::max(30 * jitter, 2e-12)) {
    correlation.diagonal().setConstant(1 + jitter);
    if (const auto lower = cholesky(correlation)) return scale.asDiagonal() * *lower;
  }
  return scale.asDiagonal() * Matrix::Identity(dim, dim);
}

void write_root(const SystemLayout::Root& root, const Matrix& covariance,
                std::span<double> values) {
  const auto packed = root.slot.in(values.data());
  if (root.diagonal) {
    as_matrix(packed) = jittered_lower(covariance.diagonal().asDiagonal()).diagonal().array().log();
  } else {
    as_matrix(packed) = to_packed_factor(jittered_lower(covariance));
  }
}

/// Calls `visit(slot, array)` for each array of `system` that a Model keeps as it is.
template <class Visit>
void for_each_plain_array(const SystemLayout& layout, const LinearSystem& system, Visit visit) {
  visit(layout.drift, system.drift.data());
  visit(layout.input_matrix, system.input_matrix.data());
  visit(layout.offset, system.offset.data());
  visit(layout.readout, system.readout.data());
  visit(layout.readout_offset, system.readout_offset.data());
  visit(layout.initial_mean, system.initial_mean.data());
}

}  // namespace

SystemLayout::SystemLayout(const Model& model)
    : drift(model.parameters.slot("drift.matrix")),
      input_matrix(slot_named(model.parameters, "drift.input_matrix")),
      offset(model.parameters.slot("drift.offset")),
      readout(model.parameters.slot("observation.matrix")),
      readout_offset(model.parameters.slot("observation.offset")),
      initial_mean(model.initial.mean),
      broad_mean(model.initial.broad_mean),
      diffusion{model.diffusion.slot(), model.dim(), model.diffusion.is_diagonal()},
      noise{slot_named(model.parameters, "observation.log_noise"), model.channels(), true},
      initial_precision{model.initial.precision_factor, model.dim(), false},
      learns_initial_law(model.parameters.learned(initial_mean) ||
                         model.parameters.learned(initial_precision.slot)) {
  input_matrix.rows = model.dim();
  if (noise.slot.size() == 0) {
    noise = {model.parameters.slot("observation.noise_factor"), model.channels(), false};
  }
}

LinearSystem SystemLayout::read(std::span<const double> values) const {
  const auto at = [&](Slot slot) { return Matrix(as_matrix(slot.in(values.data()))); };
  return {at(drift),
          at(input_matrix),
          at(offset),
          times_own_transpose(lower_of(diffusion, values)),
          at(readout),
          at(readout_offset),
          times_own_transpose(lower_of(noise, values)),
          at(initial_mean),
          times_own_transpose(lower_inverse(lower_of(initial_precision, values)))};
}

void SystemLayout::read_adjoint(std::span<const double> values, const LinearSystem& system_gradient,
                                std::span<double> gradient) const {
  for_each_plain_array(*this, system_gradient, [&](Slot slot, const double* part) {
    for (Index i = 0; i < slot.size(); ++i) gradient[slot.offset + i] += part[i];
  });
  const auto add_root = [&](const Root& root, const Matrix& covariance_gradient) {
    const Matrix lower = lower_of(root, values);
    lower_of_adjoint(root, lower, 2 * product(covariance_gradient, lower), gradient);
  };
  add_root(diffusion, system_gradient.diffusion);
  add_root(noise, system_gradient.noise);

  // With V = L L^T and L = R^-1, the gradient by R is -2 L^T V_bar V.
  const Matrix factor = lower_of(initial_precision, values), lower = lower_inverse(factor);
  const Matrix pulled = product(lower.transpose(), system_gradient.initial_covariance);
  lower_of_adjoint(initial_precision, factor, -2 * product(pulled, times_own_transpose(lower)),
                   gradient);
}

void SystemLayout::write(const LinearSystem& system, std::span<double> values) const {
  for_each_plain_array(*this, system, [&](Slot slot, const double* part) {
    std::copy_n(part, slot.size(), values.begin() + slot.offset);
  });
  write_root(diffusion, system.diffusion, values);
  write_root(noise, system.noise, values);
  write_initial_law(system, values);
}

void SystemLayout::write_initial_law(const LinearSystem& system, std::span<double> values) const {
  as_matrix(initial_mean.in(values.data())) = system.initial_mean;
  as_matrix(initial_precision.slot.in(values.data())) =
      to_packed_factor(lower_inverse(jittered_lower(system.initial_covariance)));
}

// KL(N(broad, I) || law) = (|R|^2 + |R (broad - mean)|^2 - K) / 2 - log det R
double SystemLayout::penalty(std::span<const double> values, std::span<double> gradient) const {
  if (!learns_initial_law) return 0;
  const Matrix factor = lower_of(initial_precision, values);
  const Matrix apart =
      as_matrix(broad_mean.in(values.data())) - as_matrix(initial_mean.in(values.data()));
  const Matrix white = product(factor, apart);
  as_matrix(initial_mean.in(gradient.data())) -= product(factor.transpose(), white);
  Matrix factor_gradient = factor + product(white, apart.transpose());
  factor_gradient.diagonal() -= factor.diagonal().cwiseInverse();
  lower_of_adjoint(initial_precision, factor, factor_gradient, gradient);
  return (factor.squaredNorm() + white.squaredNorm() - static_cast<double>(factor.rows())) / 2 -
         factor.diagonal().array().log().sum();
}

LinearSystem system_of(const Model& model) {
  return SystemLayout(model).read(model.parameters.values());
}

void set_system(Model& model, const LinearSystem& system) {
  const std::span<double> values = model.parameters.values(), floors = model.parameters.floors();
  SystemLayout(model).write(system, values);
  for (std::size_t i = 0; i < values.size(); ++i) floors[i] = std::min(floors[i], values[i]);
}

}  // namespace hsde
