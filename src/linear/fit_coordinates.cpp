#include "linear/fit_coordinates.hpp"

#include <algorithm>
#include <cmath>

#include "filter/gaussian.hpp"
#include "linalg/factor.hpp"
#include "linear/scale_penalty.hpp"

namespace hsde {
namespace {

/// The mean and the covariance in which dx = drift(x) dt + G dW ends; NaN if it is not stable.
Gaussian stationary_law(const AffineMap& drift, const Matrix& noise) {
  const Transition end = transition_of(drift, noise, 1e9);
  return {end.mean.offset, end.covariance * (end.mean.matrix.norm() < 1e-9 ? 1 : NAN)};
}

void start_stationary(LinearSystem& system) {
  Gaussian law = stationary_law({system.drift, system.offset}, system.diffusion);
  system.initial_mean.swap(law.mean);
  system.initial_covariance.swap(law.covariance);
}

// The adjoint of each of the two equations is the same equation in A^T.
void start_stationary_adjoint(const LinearSystem& system, LinearSystem& gradient) {
  const auto [mean, covariance] = stationary_law({system.drift.transpose(), gradient.initial_mean},
                                                 gradient.initial_covariance);
  gradient.drift +=
      mean * system.initial_mean.transpose() + 2 * product(covariance, system.initial_covariance);
  gradient.offset += mean;
  gradient.diffusion += covariance;
  gradient.initial_mean.setZero();
  gradient.initial_covariance.setZero();
}

}  // namespace

FitCoordinates::FitCoordinates(const Model& model, const RowCount& count)
    : layout_(model),
      count_(count),
      values_(model.parameters.values().begin(), model.parameters.values().end()),
      floors_(model.parameters.floors().begin(), model.parameters.floors().end()) {
  const Parameters& parameters = model.parameters;
  for (Index entry = 0; entry < parameters.size(); ++entry) {
    if (parameters.learned_at(entry)) entries_.push_back(entry);
  }
  for (const SystemLayout::Root& root : {layout_.diffusion, layout_.noise}) {
    for (Index i = 0; !root.diagonal && i < root.dim; ++i) {
      const Index diagonal = root.slot.offset + packed_diagonal(i);
      for (Index entry = diagonal - i; entry < diagonal; ++entry) {
        if (parameters.learned_at(entry)) ratios_.emplace_back(entry, diagonal);
      }
    }
  }
  learns_mean_ = parameters.learned(layout_.initial_mean);
  learns_covariance_ = parameters.learned(layout_.initial_precision.slot);
  if (!parameters.learned(layout_.drift) || !parameters.learned(layout_.diffusion.slot)) return;
  for (Index k = 0; k < model.dim(); ++k) {
    const bool hidden = as_matrix(parameters[layout_.readout]).col(k).isZero(0);
    if (hidden || parameters.learned(layout_.readout)) free_scales_.push_back(k);
  }
}

Vector FitCoordinates::point_of(std::span<const double> values) const {
  Numbers plain(values.begin(), values.end());
  for (const auto& [entry, diagonal] : ratios_) plain[entry] *= std::exp(plain[diagonal]);
  Vector point(size());
  for (Index i = 0; i < size(); ++i) point(i) = std::max(plain[entries_[i]], floors_[entries_[i]]);
  return point;
}

Index FitCoordinates::initial_count() const {
  if (!learns_mean_ || !learns_covariance_) return 0;
  return layout_.initial_mean.size() + layout_.initial_precision.slot.size();
}

Numbers FitCoordinates::values_at(const Vector& point) const {
  Numbers values = own_values(point);
  if (!starts_stationary) return values;
  LinearSystem system = layout_.read(values);
  start_stationary(system);
  layout_.write_initial_law(system, values);
  return values;
}

Numbers FitCoordinates::own_values(const Vector& point) const {
  Numbers values = values_;
  for (Index i = 0; i < size(); ++i) values[entries_[i]] = point(i);
  for (const auto& [entry, diagonal] : ratios_) values[entry] *= std::exp(-values[diagonal]);
  return values;
}

double FitCoordinates::evaluate(const SystemLoss& loss, double weight, const Vector& point,
                                Vector& gradient) const {
  const Numbers values = own_values(point);
  LinearSystem system_gradient;
  LinearSystem system = layout_.read(values);
  if (starts_stationary) start_stationary(system);
  if (!is_finite(system)) return HUGE_VAL;
  double total = weight * loss(system, &system_gradient);
  if (!std::isfinite(total)) return HUGE_VAL;
  for_each_array(system_gradient, [&](std::span<double> part) {
    for (double& slope : part) slope *= weight;
  });
  // An odd fraction, so that it is unlikely to be a whole number of periods.
  const double horizon = 0.618 * std::min(count_.duration / count_.trials, 160.0);
  total += scale_penalty(system, free_scales_, horizon, learns_covariance_, system_gradient);
  Numbers slopes(values.size());
  if (starts_stationary) start_stationary_adjoint(system, system_gradient);
  layout_.read_adjoint(values, system_gradient, slopes);
  if (!starts_stationary) total += layout_.penalty(values, slopes);
  for (const auto& [entry, diagonal] : ratios_) {
    slopes[diagonal] -= slopes[entry] * values[entry];
    slopes[entry] *= std::exp(-values[diagonal]);
  }
  for (Index i = 0; i < size(); ++i) gradient(i) = slopes[entries_[i]];
  return total;
}

// The variances are those of a regression on states of unit size.
Bfgs FitCoordinates::minimizer(const Vector& start) const {
  const LinearSystem system = layout_.read(values_at(start));
  const Vector wander = system.diffusion.diagonal();
  const Vector error =
      system.noise.diagonal() +
      product(system.readout, system.diffusion).cwiseProduct(system.readout).rowwise().sum();
  Numbers variances(values_.size(), 1 / (count_.trials + 1));  // right for the initial law
  const auto set_rows = [&](Slot slot, const Vector& of_rows) {
    const View<double> block = slot.in(variances.data());
    for_each_entry(block, [&](Index i, Index j) { block(i, j) = of_rows(i); });
  };
  const auto set_root = [&](const SystemLayout::Root& root, const Vector& of_rows) {
    const View<double> block = root.slot.in(variances.data());
    as_matrix(block).setConstant(1 / (count_.rows + 1));
    for (Index i = 0; !root.diagonal && i < root.dim; ++i) {
      for (Index j = 0; j < i; ++j) block(triangle_size(i) + j) *= of_rows(i);
    }
  };
  for (const Slot slot : {layout_.drift, layout_.input_matrix, layout_.offset}) {
    set_rows(slot, wander / (count_.duration + 1));
  }
  for (const Slot slot : {layout_.readout, layout_.readout_offset}) {
    set_rows(slot, error / (count_.rows + 1));
  }
  set_root(layout_.diffusion, wander);
  set_root(layout_.noise, error);

  BfgsOptions options;
  options.tolerance *= 1 + static_cast<double>(size()) / 20 + count_.rows / 1e4;
  options.lower = options.variances = Vector(size());
  for (Index i = 0; i < size(); ++i) {
    options.lower(i) = floors_[entries_[i]];
    options.variances(i) = variances[entries_[i]];
  }
  return Bfgs(start, std::move(options));
}

}  // namespace hsde
