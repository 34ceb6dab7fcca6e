#pragma once

#include <cmath>
#include <random>

#include "filter/trial_rows.hpp"
#include "linear/system.hpp"

namespace hsde {

/// Seeded linear systems, and rows that have nothing to do with them.
class RandomSystems {
 public:
  explicit RandomSystems(unsigned seed) : engine_(seed) {}

  double uniform() { return static_cast<double>(engine_()) / 4294967296.0; }

  Matrix matrix(Index rows, Index cols) {
    Matrix a(rows, cols);
    for (double& entry : entries_of(a)) entry = 2 * uniform() - 1;
    return a;
  }

  Matrix covariance(Index size, Index rank) {
    const Matrix root = matrix(size, rank);
    return product(root, root.transpose());
  }

  /// Stable, with a singular diffusion if there are several states.
  LinearSystem system(Index states, Index channels, Index inputs) {
    const Matrix turn = matrix(states, states);
    return {turn - turn.transpose() - covariance(states, states) / states -
                0.2 * Matrix::Identity(states, states),
            matrix(states, inputs),
            matrix(states, 1),
            covariance(states, (states + 1) / 2),
            matrix(channels, states),
            matrix(channels, 1),
            covariance(channels, channels) + 0.1 * Matrix::Identity(channels, channels),
            matrix(states, 1),
            covariance(states, states + 2)};
  }

  /// If `ragged`, gaps vary, some times repeat and some cells are missing.
  TrialRows trial(Index rows, Index channels, bool ragged) {
    TrialRows made{0, "", rows, {0}, matrix(rows, channels)};
    while (made.size() < rows) {
      const double gap = !ragged ? 0.7 : uniform() < 0.15 ? 0 : uniform() < 0.4 ? 1 : 3 * uniform();
      made.time.push_back(made.time.back() + gap);
    }
    for (double& value : entries_of(made.values)) {
      if (ragged && uniform() < 0.25) value = NAN;
    }
    return made;
  }

  InputTrack track(Index inputs, double until, bool held) {
    InputTrack made{{-0.3}, {}, held};
    while (made.time.back() < until) made.time.push_back(made.time.back() + 0.1 + 1.5 * uniform());
    made.values.resize(made.time.size() * inputs);
    for (double& value : made.values) value = 2 * uniform() - 1;
    return made;
  }

 private:
  std::mt19937 engine_;
};

/// Units that change nothing.
inline Units plain_units(Index inputs) {
  return {1, {}, {}, {Numbers(inputs, 0), Numbers(inputs, 1)}};
}

}  // namespace hsde
