#include "plan/smooth_states.hpp"

#include <numbers>

#include "data/parts.hpp"

namespace hsde {
namespace {

constexpr Index stencil_reach = 3;
constexpr Index most_smooth_cells = 400'000;

/// From the channels to the states.
AffineMap leading_components(const std::vector<TrialRows>& trials, const Units& units, Index dim) {
  const Vector scale = as_vector(units.channels.scale) / std::ranges::max(units.channels.scale);
  Matrix sums = Matrix::Zero(scale.size() + 1, scale.size() + 1);
  for (const TrialRows& trial : trials) {
    Matrix rows(trial.size(), sums.cols());
    rows << trial.values * scale.asDiagonal(), Vector::Ones(trial.size());
    for (auto row : rows.rowwise()) {
      if (row.hasNaN()) row.setZero();
    }
    sums += product(rows.transpose(), rows);
  }
  sums /= std::max(sums(scale.size(), scale.size()), 1.0);
  const Vector mean = sums.col(scale.size()).head(scale.size());
  const auto [variances, axes] = principal_axes(sums.topLeftCorner(scale.size(), scale.size()) -
                                                mean.lazyProduct(mean.transpose()));
  const Matrix white = variances.head(dim).cwiseMax(1e-20).cwiseSqrt().cwiseInverse().asDiagonal() *
                       axes.leftCols(dim).transpose();
  return {white * scale.asDiagonal(), -white.lazyProduct(mean)};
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
    const Matrix states = product(trial.values, to_states.matrix.transpose()).rowwise() +
                          to_states.offset.transpose();
    first_states.row(trial.number) = states.row(0).array().isFinite().select(states.row(0), 0);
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
