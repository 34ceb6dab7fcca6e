#include "simulate/forecast_paths.hpp"

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "filter/drift_field.hpp"
#include "linalg/product.hpp"

namespace hsde {

void check_forecast_paths(Index paths) {
  if (paths < 2 || paths > max_forecast_paths) {
    refuse("--paths is {}. Give a number from 2 to {}.", paths, max_forecast_paths);
  }
}

ForecastPaths::ForecastPaths(const Model& model, Range paths, std::int64_t seed, Matrix draws)
    : model_(model),
      prior_(model_, std::move(draws)),
      paths_(paths),
      first_(paths.begin - paths.begin % lanes<double>),
      seed_(seed),
      states_(model.dim(), columns_for(paths.end - first_)),
      state_noise_(states_.rows),
      channel_noise_(model.channels()),
      signal_(channel_noise_.rows),
      observation_(channel_noise_.rows),
      signals_(paths.size(), channel_noise_.rows),
      observations_(paths.size(), channel_noise_.rows) {}

Index ForecastPaths::parameter_draw(Index column) const {
  return first_draw_ + (first_ + column * lanes<double>) / PriorPaths::paths_a_draw;
}

Pack<double> ForecastPaths::enter(Index column) {
  Pack<double> sign = 1;
  for (Index lane = 0; lane < lanes<double>; ++lane) {
    const Index path = first_ + column * lanes<double> + lane;
    draws_.unit[lane] = static_cast<std::uint32_t>(path / 2);
    if (path % 2 == 1) sign.set(lane, -1);
  }
  return sign;
}

void ForecastPaths::start(std::span<const Gaussian> states, double time, Index trial, Index row,
                          const Forcing& forcing) {
  // The counter has no word left for the origin, so it goes into the key, by odd multipliers.
  const std::uint64_t key = static_cast<std::uint64_t>(seed_) +
                            static_cast<std::uint64_t>(trial + 1) * 0x9E3779B97F4A7C15 +
                            static_cast<std::uint64_t>(row) * 0xC2B2AE3D27D4EB4F;
  draws_ = {static_cast<std::int64_t>(key)};
  forcing_ = forcing;
  time_ = time;
  first_draw_ = 2 * (trial + row);  // so that few paths see all draws, from many origins
  Matrix root;
  for (Index j = 0; j < states_.cols; ++j) {
    const Gaussian& state = states[parameter_draw(j) % std::ssize(states)];
    if (j == 0 || states.size() > 1) root = covariance_root(state.covariance);
    const Pack<double> sign = enter(j);
    draws_.normal(Purpose::initial_state, 0, state_noise_);
    multiply(states_.column(j), view_of(root), state_noise_);
    for (Index k = 0; k < states_.rows; ++k) states_(k, j) = state.mean(k) + sign * states_(k, j);
  }
}

void ForecastPaths::advance_to(double time, double exposure) {
  ++draws_.step;
  for (Index j = 0; j < states_.cols; ++j) {
    const Pack<double> sign = enter(j);
    prior_.take_draw(parameter_draw(j));
    prior_.start(states_.column(j), forcing_);
    prior_.advance(time_, time - time_, draws_, sign);
    assign(states_.column(j), prior_.states());

    draws_.normal(Purpose::scoring, 0, channel_noise_);
    assign(channel_noise_, channel_noise_, sign);
    if (model_.mechanism) {  // it is where the paths have come to
      model_.mechanism->evaluate(model_.model->mechanism->signals, signal_);
      model_.mechanism->observe(channel_noise_, observation_);
    } else {
      model_.likelihood->signal(prior_.states(), signal_);
      model_.likelihood->observe(prior_.states(), channel_noise_, exposure, observation_);
    }
    const Index first = first_ - paths_.begin + j * lanes<double>;
    for (Index lane = std::max<Index>(-first, 0);
         lane < std::min(lanes<double>, paths_.size() - first); ++lane) {
      for (Index d = 0; d < signal_.rows; ++d) {
        signals_(first + lane, d) = signal_(d)[lane];
        observations_(first + lane, d) = observation_(d)[lane];
      }
    }
  }
  time_ = time;
}

Matrix finite_rows(const Matrix& values) {
  Matrix kept(values.rows(), values.cols());
  Index count = 0;
  for (const auto row : values.rowwise()) {
    if (row.allFinite()) kept.row(count++) = row;
  }
  return kept.topRows(count);
}

Numbers sorted_column(const Matrix& values, Index column) {
  Numbers sorted(values.rows());
  for (Index n = 0; n < values.rows(); ++n) sorted[n] = values(n, column);
  std::sort(sorted.begin(), sorted.end());
  return sorted;
}

// n draws cut the line into n + 1 parts of equal expected probability.
double quantile(std::span<const double> sorted, double level) {
  if (sorted.empty()) return NAN;
  const auto count = static_cast<double>(sorted.size());
  const double position = std::clamp(level * (count + 1) - 1, 0.0, count - 1);
  const double below = std::floor(position);
  return std::lerp(sorted[static_cast<std::size_t>(below)],
                   sorted[static_cast<std::size_t>(std::ceil(position))], position - below);
}

}  // namespace hsde
