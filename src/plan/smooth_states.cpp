#include "plan/smooth_states.hpp"

#include <numbers>

#include "data/parts.hpp"

namespace hsde {
namespace {

constexpr Index stencil_reach = 3;
constexpr Index most_smooth_cells = 400'000;

/// What the states are read from, in proportion to the user's units: the channels; or if there is
/// one, its values in the rows around.
Matrix signs_of_state(const TrialRows& trial, const Units& units) {
  const Numbers& scale = units.channels.scale;
  if (scale.size() > 1)
    return trial.values * (as_vector(scale) / std::ranges::max(scale)).asDiagonal();
  Matrix delays = Matrix::Constant(trial.size(), 2 * stencil_reach + 1, NAN);
  for (Index row = stencil_reach; row + stencil_reach < trial.size(); ++row)
    delays.row(row) = trial.values.col(0).segment(row - stencil_reach, delays.cols());
  return delays;
}

/// From those to the states.
AffineMap leading_components(const std::vector<TrialRows>& trials, const Units& units, Index dim) {
  const Index width = units.channels.size() > 1 ? units.channels.size() : 2 * stencil_reach + 1;
  Matrix sums = Matrix::Zero(width + 1, width + 1);
  for (const TrialRows& trial : trials) {
    Matrix rows(trial.size(), sums.cols());
    rows << signs_of_state(trial, units), Vector::Ones(trial.size());
    for (auto row : rows.rowwise()) {
      if (row.hasNaN()) row.setZero();
    }
    sums += product(rows.transpose(), rows);
  }
  sums /= std::max(sums(width, width), 1.0);
  const Vector mean = sums.col(width).head(width);
  const auto [variances, axes] =
      principal_axes(sums.topLeftCorner(width, width) - mean.lazyProduct(mean.transpose()));
  const Matrix white = variances.head(dim).cwiseMax(1e-20).cwiseSqrt().cwiseInverse().asDiagonal() *
                       axes.leftCols(dim).transpose();
  return {white, -white.lazyProduct(mean)};
}

/// At `row`, of the polynomial through the rows within `reach` of it.
Vector slope_at(const Numbers& time, const Matrix& states, Index row, Index reach) {
  Vector slope = Vector::Zero(states.cols());
  for (Index j = row - reach; j <= row + reach; ++j) {
    if (j == row) continue;
    double weight = 1 / (time[j] - time[row]);
    for (Index k = row - reach; k <= row + reach; ++k) {
      if (k != j && k != row) weight *= (time[row] - time[k]) / (time[j] - time[k]);
    }
    slope += weight * (states.row(j) - states.row(row)).transpose();
  }
  return slope;
}

}  // namespace

SmoothStates::SmoothStates(const Dataset& data, const Units& units, Index dim) {
  const Index width = units.channels.size();
  const Dataset part = part_of(data, std::clamp<Index>(most_smooth_cells / width, 2000, 20'000));
  const auto trials = fetch_trials(part, units, {0, std::ssize(part.timeline().trials)});
  const AffineMap to_states = leading_components(trials, units, dim);
  const Index most = std::ssize(part.timeline().time);
  const Batch<double> inputs(units.inputs.size());
  channels.resize(most, width);
  variables.resize(most, dim + inputs.rows);
  velocities.resize(most, dim);
  first_states.resize(std::ssize(trials), dim);

  Index count = 0;
  double differences = 0;
  double duration = 0;
  for (const TrialRows& trial : trials) {
    const Matrix states =
        product(signs_of_state(trial, units), to_states.matrix.transpose()).rowwise() +
        to_states.offset.transpose();
    const auto first = states.row(width > 1 ? 0 : std::min(stencil_reach, trial.size() - 1));
    first_states.row(trial.number) = first.array().isFinite().select(first, 0);
    for (Index row = stencil_reach; row + stencil_reach < trial.size(); ++row) {
      const Vector velocity = slope_at(trial.time, states, row, stencil_reach);
      if (!velocity.allFinite()) {  // a missing cell, or a repeated time
        run_end.resize(count, count);
        continue;
      }
      differences += (velocity - slope_at(trial.time, states, row, 1)).squaredNorm();
      duration += trial.time[row + 1] - trial.time[row];
      trial.forcing.load<double>(trial.time[row], 0, inputs);
      for (Index u = 0; u < inputs.rows; ++u) variables(count, dim + u) = inputs(u)[0];
      variables.row(count).head(dim) = states.row(row);
      channels.row(count) = trial.values.row(row);
      velocities.row(count++) = velocity;
      time.push_back(trial.time[row]);
    }
    run_end.resize(count, count);
  }
  for (Matrix* rows : {&channels, &variables, &velocities})
    rows->conservativeResize(count, rows->cols());
  if (!(velocities.norm() > 0)) return;
  roughness = std::sqrt(differences) / velocities.norm();
  const double turn = 2 * std::numbers::pi * variables.leftCols(dim).norm() / velocities.norm();
  rows_a_turn = std::llround(std::clamp(turn * static_cast<double>(count) / duration, 4.0, 200.0));
}

}  // namespace hsde
