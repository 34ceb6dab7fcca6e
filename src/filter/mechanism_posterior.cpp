#include "filter/mechanism_posterior.hpp"

#include "base/fail.hpp"

namespace hsde {
namespace {

using Steps = std::vector<MechanismPaths::Step>;
using Gaussians = std::vector<Gaussian>;

/// A state without noise of its own has no variance.
Matrix with_jitter(Matrix covariance) {
  covariance.diagonal() = covariance.diagonal().cwiseMax(0).array() * (1 + 1e-10) + 1e-20;
  return covariance;
}

Gaussian checked_state(const MechanismFilter& filter, const TrialRows& trial, Index row) {
  Gaussian state = filter.state();
  if (!state.mean.allFinite() || !state.covariance.allFinite()) {
    fail(Failure::numerical,
         "The equations diverge or grow too stiff by row {} of trial {}. Check "
         "their first values, and model.positive.",
         row, trial.id);
  }
  return {state.mean, with_jitter(state.covariance)};
}

Steps filter_steps(MechanismFilter& filter, const TrialRows& trial, Index rows) {
  Steps steps(rows);
  filter.begin(trial);
  for (Index row = 0; row < rows; ++row) {
    auto& [predicted, filtered, gain] = steps[row];
    filter.advance(trial, row);
    predicted = checked_state(filter, trial, row);
    if (row > 0) {
      Matrix padded = predicted.covariance;
      padded.diagonal().array() += 1e-7 * padded.diagonal().array() + 1e-12;
      const Matrix white = lower_inverse(covariance_root(padded));
      const Matrix cross =
          product(steps[row - 1].filtered.covariance, filter.transition().transpose());
      gain = product(product(cross, white.transpose()), white);
    }
    filter.update(trial, row);
    filtered = checked_state(filter, trial, row);
  }
  return steps;
}

/// Rauch, Tung and Striebel's.
Gaussians smoothed(const Steps& steps) {
  Gaussians states(steps.size(), steps.back().filtered);
  for (std::size_t row = steps.size() - 1; row > 0; --row) {
    const auto& [predicted, filtered, gain] = steps[row];
    const Gaussian& before = steps[row - 1].filtered;
    states[row - 1] = {
        before.mean + gain.lazyProduct(states[row].mean - predicted.mean),
        with_jitter(before.covariance +
                    product(product(gain, states[row].covariance - predicted.covariance),
                            gain.transpose()))};
  }
  return states;
}

/// Joins the `effects` to the states that `given` finds under the kernel's, by their slopes.
template <class Given>
Gaussians with_effects(MechanismKernel& kernel, const Gaussian& effects, Given given) {
  constexpr double h = 0.05;
  set_effects(kernel, effects.mean);
  Gaussians states = given();
  const Index dim = kernel.mechanism->states(), count = effects.mean.size();
  if (count == 0) return states;
  const Matrix root = covariance_root(effects.covariance);
  std::vector<Matrix> slopes(states.size(), Matrix::Zero(dim + count, count));
  for (Index j = 0; j < count; ++j) {
    for (const double side : {h, -h}) {
      set_effects(kernel, effects.mean + side * root.col(j));
      for (std::size_t n = 0; const Gaussian& moved : given())
        slopes[n++].col(j).head(dim) += moved.mean / (2 * side);
    }
  }
  for (std::size_t n = 0; n < states.size(); ++n) {
    slopes[n].bottomRows(count) = root;
    Gaussian joint{Vector(dim + count), product(slopes[n], slopes[n].transpose())};
    joint.mean << states[n].mean, effects.mean;
    joint.covariance.topLeftCorner(dim, dim) += states[n].covariance;
    states[n] = {joint.mean, with_jitter(joint.covariance)};
  }
  return states;
}

Gaussian effects_of(MechanismKernel& kernel, const TrialRows& trial, Index rows) {
  if (kernel.mechanism->effects() == 0) return {};
  MechanismFilter filter(kernel, Mechanism::Moments::mean);
  return find_effects(filter, trial, rows).law;
}

/// The signals' values at the mean, and their spread over a pair of states along each axis.
void add_signals(MechanismKernel& kernel, const Gaussian& state, PosteriorTable& table) {
  const Standardization& units = kernel.units->channels;
  const Matrix root = covariance_root(state.covariance);
  const Batch<double> states(root.rows()), signals(units.size());
  Vector variance = Vector::Zero(units.size());
  for (Index axis = 0; axis <= root.cols(); ++axis) {
    for (Index k = 0; k < states.rows; ++k) {
      const double reach = axis < root.cols() ? root(k, axis) : 0;
      states(k) = state.mean(k) + reach;
      states(k).set(1, state.mean(k) - reach);
    }
    kernel.place(states);
    kernel.evaluate(kernel.mechanism->signals, signals);
    for (Index d = 0; d < units.size(); ++d)
      variance(d) += std::pow((signals(d)[0] - signals(d)[1]) / 2, 2);
  }
  for (Index d = 0; d < units.size(); ++d) {
    table.signal_mean.push_back(units.to_user(d, signals(d)[0]));
    table.signal_sd.push_back(units.scale[d] * std::sqrt(variance(d)));
  }
}

}  // namespace

void filter_mechanism(MechanismKernel& kernel, const TrialRows& trial, Index known, Index rows,
                      Gaussian& state) {
  MechanismFilter filter(kernel, Mechanism::Moments::mean);
  const Index first = kernel.mechanism->effects() == 0 ? known : 0;
  state = with_effects(kernel, effects_of(kernel, trial, rows), [&] {
    if (first > 0) {
      filter.resume(state, trial, first - 1);
    } else {
      filter.begin(trial);
    }
    for (Index row = first; row < rows; ++row) {
      filter.advance(trial, row);
      filter.update(trial, row);
    }
    return Gaussians{checked_state(filter, trial, rows)};
  })[0];
}

void tabulate_mechanism(MechanismKernel& kernel, const TrialRows& trial, const double* times,
                        Index number, PosteriorTable& table) {
  MechanismFilter filter(kernel, Mechanism::Moments::transition);
  const Gaussians states = with_effects(kernel, effects_of(kernel, trial, trial.fitted), [&] {
    return smoothed(filter_steps(filter, trial, trial.fitted));
  });
  for (Index row = 0; row < trial.fitted; ++row) {
    if (row > 0 && times[row] == times[row - 1]) continue;
    table.trial.push_back(number);
    table.time.push_back(times[row]);
    const auto& [mean, covariance] = states[row];
    for (Index k = 0; k < mean.size(); ++k) {
      const auto [center, sd] =
          kernel.units->states.moments(k, mean(k), std::sqrt(covariance(k, k)));
      table.state_mean.push_back(center);
      table.state_sd.push_back(sd);
    }
    kernel.go_to(trial.time[row], trial.forcing);
    add_signals(kernel, states[row], table);
  }
}

MechanismPaths::MechanismPaths(MechanismKernel& kernel, const TrialRows& trial,
                               const Numbers& times)
    : filter_(kernel, Mechanism::Moments::transition),
      grid_(trial),
      effects_(effects_of(kernel, trial, trial.fitted)) {
  grid_.time.clear();
  grid_.values.setConstant(trial.fitted + std::ssize(times), trial.values.cols(), NAN);
  for (Index row = 0; grid_.size() < grid_.values.rows();) {
    if (row < trial.fitted &&
        (rows_.size() == times.size() || trial.time[row] <= times[rows_.size()])) {
      grid_.values.row(grid_.size()) = trial.values.row(row);
      grid_.time.push_back(trial.time[row++]);
    } else {
      grid_.time.push_back(times[rows_.size()]);
      rows_.push_back(grid_.size() - 1);
    }
  }
}

// The effects first; then the last state, and each given the next.
Matrix MechanismPaths::draw(std::int64_t seed, Index path) {
  Draws<double> draws{seed};
  draws.unit.fill(static_cast<std::uint32_t>(path));
  const auto draw_from = [&](const Gaussian& law) {
    const Batch<double> z(law.mean.size());
    draws.normal(Purpose::increment, 0, z);
    ++draws.step;
    const Matrix root = covariance_root(law.covariance);
    Vector value = law.mean;
    for (Index k = 0; k < z.rows; ++k) value += z(k)[0] * root.col(k);
    return value;
  };
  const Vector effects = effects_.mean.size() > 0 ? draw_from(effects_) : Vector();
  set_effects(filter_.kernel(), effects);
  if (steps_.empty() || effects.size() > 0) steps_ = filter_steps(filter_, grid_, grid_.size());

  Vector state = draw_from(steps_.back().filtered);
  Matrix states(grid_.size(), state.size() + effects.size());
  for (Index row = grid_.size() - 1;; --row) {
    states.row(row).head(state.size()) = state;
    states.row(row).tail(effects.size()) = effects;
    if (row == 0) return states(rows_, Eigen::indexing::all);
    const auto& [predicted, filtered, gain] = steps_[row];
    const Gaussian& before = steps_[row - 1].filtered;
    Matrix left =
        before.covariance - product(product(gain, predicted.covariance), gain.transpose());
    left.diagonal() += 1e-9 * before.covariance.diagonal();
    state = draw_from({before.mean + gain.lazyProduct(state - predicted.mean), with_jitter(left)});
  }
}

}  // namespace hsde
