#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hsde/drift.hpp"
#include "nn/activation.hpp"

// The structure of a model, with every choice made: its part of a Plan.

namespace hsde {

/// Of the Gaussian prior on some weights, over their fan-in; none if it is learned with them.
using WeightPrecision = std::optional<double>;

struct LinearSpec {};

struct MlpSpec {
  std::vector<int> hidden;
  Activation activation = Activation::tanh;
  WeightPrecision weight_precision;
};

struct NeuralSpec {
  MlpSpec network;
  Index leading_states = 0;  // the others follow them
};

struct PolynomialSpec {
  int degree = 2;
  WeightPrecision weight_precision;
  bool energy_preserving = false, sparse = false;
  std::vector<std::string> fixed_terms, excluded_terms;
};

struct GpSpec {
  static constexpr Index most_coefficients = 2048;  // states times points; their covariance is full

  Index inducing_points = 0;
};

struct UserSpec {
  std::shared_ptr<const UserDrift> drift;  // null in a program that lacks its code
};

using DriftSpec = std::variant<LinearSpec, MlpSpec, NeuralSpec, PolynomialSpec, GpSpec, UserSpec>;

enum class DiffusionKind { diagonal, full, neural };

struct NoiseSpec {
  enum class Law { gaussian, correlated, student_t };
  Law law = Law::gaussian;
};

struct CountSpec {
  enum class Law { poisson, negative_binomial, binomial };
  Law law = Law::poisson;
  bool has_ceiling = false;
};

using LikelihoodSpec = std::variant<NoiseSpec, CountSpec>;

/// What `model.fixed` leaves free.
struct Learned {
  bool drift_matrix, drift_offset, input_matrix, network, terms, user_drift, diffusion;
  bool readout, readout_offset, noise, ceiling, initial_mean, initial_covariance, dof, size,
      readout_network;
};

struct EquationSystem;

struct ModelSpec {
  Index dim = 0;
  DriftSpec drift;
  DiffusionKind diffusion = DiffusionKind::diagonal;
  LikelihoodSpec observation;
  Learned learned{};
  bool exact = false;  // linear, and handled in closed form; G may then be singular
  Index diffusion_units = 0, readout_units = 0;  // of their networks; the read-out may have none
  std::shared_ptr<const EquationSystem> equations{};  // if so, they are the whole model

  [[nodiscard]] const PolynomialSpec* polynomial() const {
    return std::get_if<PolynomialSpec>(&drift);
  }
  [[nodiscard]] bool has_process() const { return std::holds_alternative<GpSpec>(drift); }
  [[nodiscard]] bool is_sparse() const { return polynomial() != nullptr && polynomial()->sparse; }
  [[nodiscard]] bool has_counts() const { return std::holds_alternative<CountSpec>(observation); }
  template <class Spec>
  [[nodiscard]] bool has_law(typename Spec::Law law) const {
    return std::holds_alternative<Spec>(observation) && std::get<Spec>(observation).law == law;
  }
  [[nodiscard]] bool has_heavy_tails() const {
    return has_law<NoiseSpec>(NoiseSpec::Law::student_t);
  }
};

}  // namespace hsde
