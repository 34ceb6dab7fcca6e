#include "filter/trial_effects.hpp"

namespace hsde {
namespace {

/// The curvature of the prior is 1. One that is far less would make the integral look huge.
constexpr double least_curvature = 0.5;

/// -log p(rows, effects) with its derivatives in the effects, by differences.
struct Expansion {
  Expansion(MechanismFilter& filter, const TrialRows& trial, Index rows, ConstLanes<double> at)
      : gradient(at.rows), hessian(at.rows, at.rows) {
    constexpr double h = 0.02;
    const auto loss_at = [&](Index i, Index j, double step) {
      Pack<double> prior = 0;
      for (Index n = 0; n < at.rows; ++n) {
        const Pack<double> effect = at(n) + (n == i || n == j ? step : 0);
        filter.kernel()[filter.kernel().mechanism->eta[n]] = effect;
        prior += effect * effect / 2;
      }
      return prior + filter.run(trial, rows);
    };
    loss = loss_at(0, 0, 0);
    for (Index i = 0; i < at.rows; ++i) {
      const Pack<double> ahead = loss_at(i, i, h), behind = loss_at(i, i, -h);
      gradient(i) = (ahead - behind) / (2 * h);
      hessian(i, i) = (ahead + behind - 2 * loss) / (h * h);
      for (Index j = 0; j < i; ++j) {
        const Pack<double> bend = (loss_at(i, j, h) + loss_at(i, j, -h) - 2 * loss) / (h * h);
        hessian(i, j) = hessian(j, i) = (bend - hessian(i, i) - hessian(j, j)) / 2;
      }
    }
  }

  /// R, where R R^T is the covariance in a lane. Empty if the filter failed there.
  [[nodiscard]] Matrix root(Index lane, double& log_determinant) const {
    Matrix own(hessian.rows, hessian.cols);
    for_each_entry(hessian, [&](Index i, Index j) { own(i, j) = hessian(i, j)[lane]; });
    if (!own.allFinite()) return {};
    const auto [curvatures, axes] = principal_axes(own);
    const Vector kept = curvatures.cwiseAbs().cwiseMax(least_curvature);
    log_determinant = kept.array().log().sum();
    return axes * kept.cwiseSqrt().cwiseInverse().asDiagonal();
  }

  Pack<double> loss = 0;
  Batch<double> gradient, hessian;
};

}  // namespace

void set_effects(MechanismKernel& kernel, const Vector& effects) {
  for (Index n = 0; n < effects.size(); ++n) kernel[kernel.mechanism->eta[n]] = effects(n);
}

// Newton's method in each lane. A step that raises the loss is taken back by half.
TrialEffects find_effects(MechanismFilter& filter, const TrialRows& trial, Index rows) {
  constexpr int most_steps = 40;
  const Index count = filter.kernel().mechanism->effects();
  if (count == 0) return {filter.run(trial, rows), {}};
  TrialEffects found{NAN, {Vector::Zero(count), Matrix::Identity(count, count)}};
  const Batch<double> at(count);
  Matrix moves = Matrix::Zero(lanes<double>, count);
  Pack<double> best = HUGE_VAL;
  for (int step = 0; step < most_steps && (step == 0 || moves.cwiseAbs().maxCoeff() > 1e-6);
       ++step) {
    const Expansion here(filter, trial, rows, at);
    for (Index lane = 0; lane < lanes<double>; ++lane) {
      Vector effects(count), slope(count);
      for (Index n = 0; n < count; ++n)
        std::tie(effects(n), slope(n)) = std::pair(at(n)[lane], here.gradient(n)[lane]);
      double log_determinant = 0;
      const Matrix root = here.root(lane, log_determinant);
      if (root.size() > 0 && here.loss[lane] < best[lane] + 0.01) {
        best.set(lane, here.loss[lane]);
        found.loss.set(lane, here.loss[lane] + log_determinant / 2);
        if (lane == 0) found.law = {effects, product(root, root.transpose())};
        const Vector move = -root.lazyProduct(Vector(root.transpose().lazyProduct(slope)));
        moves.row(lane) = move / std::max(move.norm() / 1.5, 1.0);
        effects += moves.row(lane).transpose();
      } else {
        moves.row(lane) /= 2;
        effects -= moves.row(lane).transpose();
      }
      for (Index n = 0; n < count; ++n) at(n).set(lane, effects(n));
    }
  }
  return found;
}

}  // namespace hsde
