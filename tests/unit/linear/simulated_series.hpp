#pragma once

#include <cmath>
#include <functional>
#include <numbers>
#include <random>

#include "linear/structure_search.hpp"

namespace hsde {

/// Normal draws that are the same with any standard library.
class NormalDraws {
 public:
  explicit NormalDraws(unsigned seed) : engine_(seed) {}

  double uniform() { return (static_cast<double>(engine_()) + 0.5) / 4294967296.0; }
  double operator()() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::mt19937 engine_;
};

inline double wave(double time, double period, double phase = 0) {
  return std::cos(2 * std::numbers::pi * time / period + phase);
}

/// A trial whose cell (n, d) is `value(n, d)`, called row by row, and standardised by the rows that
/// are fitted.
inline TrialRows simulated_trial(Index fitted, Index held_out, Index channels,
                                 const std::function<double(double, Index)>& value) {
  TrialRows trial{0, "", fitted, {}, Matrix(fitted + held_out, channels)};
  for (Index n = 0; n < trial.values.rows(); ++n) {
    trial.time.push_back(static_cast<double>(n));
    for (Index d = 0; d < channels; ++d) trial.values(n, d) = value(trial.time.back(), d);
  }
  for (auto channel : trial.values.colwise()) {
    channel.array() -= channel.head(fitted).mean();
    const double spread = channel.head(fitted).norm() / std::sqrt(fitted);
    if (spread > 0) channel /= spread;
  }
  return trial;
}

/// A trend, a season and some memory, in two channels.
inline TrialRows seasonal_pair(Index rows) {
  NormalDraws normal(5);
  double memory = 0;
  return simulated_trial(rows, 0, 2, [&](double t, Index d) {
    if (d == 0) memory = 0.7 * memory + 0.3 * normal();
    return 0.02 * t + wave(t, 7, static_cast<double>(d)) + memory + 0.2 * normal();
  });
}

inline StructureSearch finished_search(StructureSearch search) {
  while (!search.finished()) search.step();
  return search;
}

}  // namespace hsde
