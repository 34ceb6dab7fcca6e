#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "linalg/dense.hpp"
#include "linalg/parameters.hpp"
#include "model/spec.hpp"
#include "model/units.hpp"
#include "nn/network.hpp"

// What the source files of the model's parts share.

namespace hsde {

[[nodiscard]] inline bool is_given(const DiffusionOptions& options) {
  return std::visit([](const auto& scale) { return !scale.empty(); }, options.scale);
}

/// On noise-free data, noise and diffusion would run to zero. They stop at this fraction of the
/// data's standard deviation.
inline constexpr double least_sd = 1e-3;

/// Gives the logarithm of a standard deviation its floor, which a smaller starting value lowers.
inline void set_floor(Parameters& parameters, Index i) {
  parameters.floors()[i] = std::min(std::log(least_sd), parameters.values()[i]);
}

[[nodiscard]] inline bool is_at_floor(const Parameters& parameters, Index i) {
  return parameters.values()[i] < parameters.floors()[i] + 0.05;
}

[[nodiscard]] inline NamedArray named_vector(std::string name, const Vector& vector) {
  return {std::move(name), {vector.size()}, to_numbers(vector)};
}

[[nodiscard]] inline NamedArray named_matrix(std::string name, const Matrix& matrix) {
  return {std::move(name),
          {matrix.rows(), matrix.cols()},
          {matrix.data(), matrix.data() + matrix.size()}};
}

[[nodiscard]] inline AffineMap to_user(const Standardization& units) {
  return {as_vector(units.scale).asDiagonal(), as_vector(units.center)};
}

[[nodiscard]] inline AffineMap to_internal(const Standardization& units) {
  const Vector inverse = as_vector(units.scale).cwiseInverse();
  return {inverse.asDiagonal(), -inverse.cwiseProduct(as_vector(units.center))};
}

[[nodiscard]] inline Matrix given_input_matrix(const DriftOptions& given, const Units& units) {
  return given_matrix(given.input_matrix, units.states.size(), units.inputs.size(),
                      "model.drift.input_matrix, with a column for each of data.inputs,");
}

/// Lists the layers of a `network` of the states, whose output `to_user` takes to the user's units.
inline void describe_network(const std::string& part, const Network& network,
                             const Parameters& parameters, const Units& units,
                             const AffineMap& to_user, std::vector<NamedArray>& arrays) {
  for (std::size_t n = 0; n < network.layers.size(); ++n) {
    const auto [weight, bias] = network.layers[n];
    AffineMap layer{as_matrix(parameters[weight]), as_matrix(parameters[bias])};
    if (n == 0) layer = layer.after(to_internal(units.states));
    if (n + 1 == network.layers.size()) layer = to_user.after(layer);
    const std::string name = part + ".layer" + std::to_string(n + 1);
    arrays.push_back(named_matrix(name + ".weight", layer.matrix));
    arrays.push_back(named_vector(name + ".bias", layer.offset));
  }
}

/// The units of dx/dt.
[[nodiscard]] inline Standardization velocity_units(const Units& units) {
  return {Numbers(units.states.size(), 0), to_numbers(as_vector(units.states.scale) / units.time)};
}

}  // namespace hsde
