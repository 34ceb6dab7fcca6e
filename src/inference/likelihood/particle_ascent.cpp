#include "inference/likelihood/particle_ascent.hpp"

#include <cmath>

#include "inference/likelihood/laplace.hpp"

namespace hsde {
namespace {

constexpr Index most_particles = 512;
constexpr Index most_passes = 40;
constexpr double wanted_error = 0.25;  // of the Monte Carlo, in standard errors

/// The greatest variance of the gradient, over its directions, in units of the information.
double worst_noise(const Matrix& moves, const Matrix& variance) {
  return principal_axes(product(product(moves, variance), moves.transpose())).variances(0);
}

}  // namespace

void ParticleAscent::step(FilterLoss& filters) {
  const FilterLoss::NoisySlope slope = filters.particle_slope(point, particles, ++passes);
  const double allowance = 1 + 3 * std::sqrt(slope.loss_variance + loss_variance);
  if (passes >= most_passes) status = Status::unsettled;
  const bool has_moved = last_move.size() > 0;
  if (has_moved && !(slope.loss < loss + allowance)) {
    last_move /= 2;
    point -= last_move;
    return;
  }
  if (!has_moved) {
    // With little diffusion the particles' gradient is all noise, and the state is Gaussian.
    const bool differs = std::isfinite(slope.loss) && std::abs(slope.loss - loss) > allowance;
    const Matrix squares = slope.information + slope.gradient_variance;
    const bool is_clear =
        differs && worst_noise(principal_moves(squares), slope.gradient_variance) < 0.75;
    if (!is_clear && differs && particles < most_particles) {
      particles *= 2;
      return;
    }
    if (!is_clear) {
      status = Status::agreed;
      return;
    }
  }
  loss = slope.loss;
  loss_variance = slope.loss_variance;

  Matrix latest = slope.information, variance = slope.gradient_variance;
  for (Index i = 0; i < point.size(); ++i) {
    if (point(i) > filters.floors(i) || slope.gradient(i) < 0) continue;
    for (Matrix* matrix : {&latest, &variance}) {
      matrix->row(i).setZero();
      matrix->col(i).setZero();
    }
  }
  const auto count = static_cast<double>(averaged + 1);
  information = averaged == 0 ? latest : Matrix(information + (latest - information) / count);
  // Along a ridge the information is a small difference of noisy sums, and counts as no less than
  // its own error.
  const double error = 2 / std::sqrt(static_cast<double>(filters.rows()) * count);
  const Matrix moves = principal_moves(information + error * variance);
  const Vector white = moves.lazyProduct(slope.gradient);
  const double noise = worst_noise(moves, slope.gradient_variance);
  if (averaged > 0 || white.squaredNorm() < 0.5 + 4 * noise) ++averaged;
  if (averaged > 0 && noise > 4 * wanted_error * wanted_error)
    particles = std::min(2 * particles, most_particles);

  Vector move = -moves.transpose().lazyProduct(white) / count;
  const Vector reach = (point.cwiseAbs() / 2).cwiseMax(0.5);
  move /= std::max(1.0, move.cwiseQuotient(reach).lpNorm<Eigen::Infinity>());
  last_move = (point + move).cwiseMax(filters.floors) - point;
  point += last_move;
  constexpr Index most_averaged = 16;
  if (averaged > 1 && noise / count < wanted_error * wanted_error) {
    status = Status::converged;
  } else if (averaged >= most_averaged) {
    status = noise / count < 1 ? Status::converged : Status::unsettled;
  }
}

}  // namespace hsde
