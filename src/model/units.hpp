#pragma once

#include <string>
#include <vector>

#include "base/index.hpp"

namespace hsde {

/// user's value = center + scale * internal value, for each of some coordinates.
struct Standardization {
  std::vector<double> center, scale;

  [[nodiscard]] Index size() const { return std::ssize(scale); }
  [[nodiscard]] double to_user(Index i, double value) const { return center[i] + scale[i] * value; }
  [[nodiscard]] double to_internal(Index i, double value) const {
    return (value - center[i]) / scale[i];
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
