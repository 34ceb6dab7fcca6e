#include "filter/mechanism_filter.hpp"

#include "base/pack_math.hpp"
#include "linalg/factor.hpp"

namespace hsde {
namespace {

using Moments = Mechanism::Moments;

constexpr Index hermite_nodes = 9;

/// Without any noise, the state is known.
Moments least_moments(const Mechanism& mechanism, double slack) {
  const bool certain = slack == 0 && mechanism.shocks.outputs.empty() &&
                       std::ranges::count(mechanism.starts_freely, true) == 0;
  return certain ? Moments::mean : Moments::covariance;
}

}  // namespace

MechanismFilter::MechanismFilter(MechanismKernel& kernel, Moments moments, double slack)
    : kernel_(&kernel),
      dim_(kernel.mechanism->states()),
      moments_(std::max(moments, least_moments(*kernel.mechanism, slack))),
      flow_(&kernel.mechanism->flow(moments_)),
      slack_(slack),
      rule_(gauss_hermite(hermite_nodes)),
      slopes_(dim_),
      direction_(dim_),
      before_(dim_) {}

MechanismFilter::Values& MechanismFilter::covariance(Index i, Index j) const {
  return (*kernel_)[flow_->variables[dim_ + triangle_size(std::max(i, j)) + std::min(i, j)]];
}

MechanismFilter::Values& MechanismFilter::transition(Index i, Index j) const {
  return (*kernel_)[flow_->variables[dim_ + triangle_size(dim_) + i * dim_ + j]];
}

void MechanismFilter::begin(const TrialRows& trial) {
  kernel_->refresh();
  kernel_->begin(trial.forcing);
  (*kernel_)[kernel_->mechanism->slack] = slack_ * slack_;
  for (Index i = 0; moments_ > Moments::mean && i < dim_; ++i) {
    for (Index j = 0; j < i; ++j) covariance(i, j) = 0;
    covariance(i, i) = kernel_->mechanism->starts_freely[i] ? 1 : slack_ * slack_;
  }
}

void MechanismFilter::resume(const Gaussian& state, const TrialRows& trial, Index row) {
  begin(trial);
  kernel_->go_to(trial.time[row], trial.forcing);
  for (Index i = 0; i < dim_; ++i) {
    mean(i) = state.mean(i);
    for (Index j = 0; moments_ > Moments::mean && j <= i; ++j)
      covariance(i, j) = state.covariance(i, j);
  }
}

void MechanismFilter::advance(const TrialRows& trial, Index row) {
  for (Index i = 0; moments_ == Moments::transition && i < dim_; ++i) {
    for (Index j = 0; j < dim_; ++j) transition(i, j) = i == j ? 1 : 0;
  }
  kernel_->advance(*flow_, trial.time[row]);
}

MechanismFilter::Values MechanismFilter::update(const TrialRows& trial, Index row) {
  const Standardization& units = kernel_->units->channels;
  Values loss = 0;
  for (Index d = 0; d < trial.values.cols(); ++d) {
    if (is_absent(trial.values(row, d))) continue;
    loss +=
        condition(d, map_cell(trial.values(row, d), [&](double y) { return units.to_user(d, y); }));
  }
  return loss;
}

MechanismFilter::Values MechanismFilter::run(const TrialRows& trial, Index rows) {
  Values loss = 0;
  begin(trial);
  for (Index row = 0; row < rows; ++row) {
    advance(trial, row);
    loss += update(trial, row);
  }
  return loss;
}

// A cell tells of one combination g . z of the states, so they move along P g.
MechanismFilter::Values MechanismFilter::condition(Index channel, double cell) {
  const Mechanism::Channel& law = kernel_->mechanism->channels[channel];
  if (moments_ == Moments::mean) return law_loss(law.kind, kernel_->arguments(channel), cell);
  kernel_->evaluate(law.slopes, slopes_);
  for (Index i = 0; i < dim_; ++i) {
    before_(i) = mean(i);
    direction_(i) = 0;
    for (Index j = 0; j < dim_; ++j) direction_(i) += covariance(i, j) * slopes_(j);
  }
  const Values variance = max(dot<double>(direction_, slopes_), 0);
  assign(direction_, direction_, if_less(0, variance, 1 / sqrt(variance), 0));

  Fit fit{};
  if (law.is_affine && !std::isnan(cell)) {
    const auto [center, noise, unused] = kernel_->arguments(channel);
    const Values total = variance + noise * noise;
    const double y = law.kind == LawKind::lognormal ? std::log(cell) : cell;
    fit = {law_loss(law.kind, {center, sqrt(total), unused}, cell),
           (y - center) * sqrt(variance) / total, noise * noise / total};
  } else {
    fit = fit_by_quadrature(channel, cell);
  }
  for (Index i = 0; i < dim_; ++i) {
    mean(i) = before_(i) + fit.mean * direction_(i);
    for (Index j = 0; j <= i; ++j)
      covariance(i, j) -= (1 - fit.variance) * direction_(i) * direction_(j);
  }
  return fit.loss;
}

// Newton's method, with differences as wide as the posterior, places Gauss and Hermite's rule.
MechanismFilter::Fit MechanismFilter::fit_by_quadrature(Index channel, double cell) {
  constexpr int newton_steps = 5;
  constexpr double hopeless = 1e30;
  const LawKind kind = kernel_->mechanism->channels[channel].kind;
  const auto loss_at = [&](Values s) {
    for (Index k = 0; k < dim_; ++k) mean(k) = before_(k) + s * direction_(k);
    const Values loss = law_loss(kind, kernel_->arguments(channel), cell) + s * s / 2;
    return if_less(loss, hopeless, loss, hopeless);
  };
  Values center = 0, width = 0.5;
  for (int step = 0; step < newton_steps; ++step) {
    const Values ahead = loss_at(center + width), behind = loss_at(center - width);
    const Values curvature = max((ahead + behind - 2 * loss_at(center)) / (width * width), 1);
    center -= min(max((ahead - behind) / (2 * width * curvature), -5), 5);
    width = max(1 / sqrt(curvature), step < 2 ? width / 100 : Values(0));
  }

  std::array<Values, hermite_nodes> losses{};
  Values least = hopeless;
  for (Index n = 0; n < hermite_nodes; ++n) {
    losses[n] = loss_at(center + width * rule_.nodes[n]) - rule_.nodes[n] * rule_.nodes[n] / 2;
    least = min(least, losses[n]);
  }
  Values mass = 0, first = 0, second = 0;
  for (Index n = 0; n < hermite_nodes; ++n) {
    const Values weight = rule_.weights[n] * exp(least - losses[n]);
    mass += weight;
    first += weight * rule_.nodes[n];
    second += weight * rule_.nodes[n] * rule_.nodes[n];
  }
  first = first / mass;
  return {if_less(least, hopeless / 2, least - log(mass * width), NAN), center + width * first,
          width * width * (second / mass - first * first)};
}

Gaussian MechanismFilter::state() const {
  Gaussian state{Vector(dim_), Matrix::Zero(dim_, dim_)};
  for (Index i = 0; i < dim_; ++i) {
    state.mean(i) = mean(i)[0];
    for (Index j = 0; moments_ > Moments::mean && j < dim_; ++j)
      state.covariance(i, j) = covariance(i, j)[0];
  }
  return state;
}

Matrix MechanismFilter::transition() const {
  Matrix matrix(dim_, dim_);
  for_each_entry(view_of(matrix), [&](Index i, Index j) { matrix(i, j) = transition(i, j)[0]; });
  return matrix;
}

}  // namespace hsde
