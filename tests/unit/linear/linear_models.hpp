#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/model.hpp"
#include "plan/plan.hpp"
#include "plan/starting_values.hpp"

namespace hsde {

struct LinearShape {
  int states = 1;
  bool full_diffusion = false, full_noise = false;
  std::vector<std::string> fixed{};
};

/// A linear Gaussian Model at its usual start, for data with these moments.
inline std::unique_ptr<Model> linear_model(const LinearShape& shape, const DataMoments& moments) {
  ModelOptions options;
  options.latent_dim = shape.states;
  options.fixed = shape.fixed;
  options.drift.kind = "linear";
  options.diffusion.kind = shape.full_diffusion ? "full" : "diagonal";
  options.observation.kind = "gaussian";
  options.observation.covariance = shape.full_noise ? "full" : "diagonal";
  const StartingPoint start = starting_point(options, moments, 0);
  auto model = std::make_unique<Model>(spec_of(options), start.units);
  model->start(options, start);
  return model;
}

/// Of data that need no change of units.
inline DataMoments plain_moments(Index channels, Index inputs) {
  DataMoments moments{1, {Numbers(channels, 0), Numbers(channels, 1)}, {}, Numbers(channels, 0.9)};
  moments.inputs = {Numbers(inputs, 0), Numbers(inputs, 1)};
  return moments;
}

}  // namespace hsde
