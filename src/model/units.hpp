#pragma once

#include <string>
#include <vector>

#include <utility>
#include "base/cell_value.hpp"
#include "base/index.hpp"

namespace hsde {

/// user's value = center + scale * internal value, for each of some coordinates. On a log scale
/// that is the logarithm of the user's value.
struct Standardization {
  std::vector<double> center, scale;
  std::vector<double> log_scale{};  // 1 or 0 for each; or empty if none has one

  [[nodiscard]] Index size() const { return std::ssize(scale); }
  [[nodiscard]] bool is_log(Index i) const { return !log_scale.empty() && log_scale[i] != 0; }

  [[nodiscard]] double to_user(Index i, double value) const {
    const double plain = center[i] + scale[i] * value;
    return is_log(i) ? std::exp(plain) : plain;
  }
  /// What a log scale cannot hold becomes missing.
  [[nodiscard]] double to_internal(Index i, double cell) const {
    return map_cell(cell, [&](double value) {
      return ((!is_log(i) ? value : value > 0 ? std::log(value) : NAN) - center[i]) / scale[i];
    });
  }
  /// The user's mean and standard deviation of an internal Gaussian.
  [[nodiscard]] std::pair<double, double> moments(Index i, double mean, double sd) const {
    if (!is_log(i)) return {to_user(i, mean), scale[i] * sd};
    const double variance = std::pow(scale[i] * sd, 2);
    const double average = to_user(i, mean) * std::exp(variance / 2);
    return {average, average * std::sqrt(std::expm1(variance))};
  }
  /// The logarithm of the slope of `to_user`, which makes a density one of the user's units.
  [[nodiscard]] double log_slope(Index i, double value) const {
    return std::log(scale[i]) + (is_log(i) ? center[i] + scale[i] * value : 0);
  }

  /// With no log scale, and the same values and slopes at zero.
  [[nodiscard]] Standardization linearized() const {
    Standardization plain{center, scale};
    for (Index i = 0; i < size(); ++i) {
      if (is_log(i)) plain.scale[i] *= plain.center[i] = std::exp(center[i]);
    }
    return plain;
  }
  /// An internal value, as `linearized` would have it.
  [[nodiscard]] double to_linearized(Index i, double value) const {
    return is_log(i) ? std::expm1(scale[i] * value) / scale[i] : value;
  }
};

/// Inside, channels, states and inputs have unit variance and a typical gap lasts 1, so one
/// learning rate and one set of defaults serve all data.
struct Units {
  double time = 1;
  Standardization channels, states;
  Standardization inputs{};
};

/// A parameter as the user would write it: in the user's units, row after row.
struct NamedArray {
  std::string name;
  std::vector<Index> shape;
  std::vector<double> values;
};

}  // namespace hsde
