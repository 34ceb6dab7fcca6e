#pragma once

#include <memory>

#include "formula/evaluator.hpp"
#include "linalg/dense.hpp"
#include "linalg/parameters.hpp"
#include "model/mechanism/equation_system.hpp"

namespace hsde {

/// The user's equations, differentiated and compiled for internal units: z are the states, and
/// eta the standard normal effects of a trial. Like a Drift, it holds no values itself.
struct Mechanism {
  /// Of a trial's effect, at the coordinate 0.
  static constexpr double first_spread = 0.3;

  /// What is carried from row to row.
  enum class Moments {
    mean,
    covariance,  // and the rows of the lower triangle of P
    transition,  // and the rows of the derivative of the mean in an earlier one
  };
  struct Flow {
    Nodes variables;
    Tape rates;  // of each variable; and last the square of the fastest rate
    Tape jumps;  // the variables after the doses
  };
  struct Channel {
    LawKind kind;
    Tape arguments;
    Tape slopes;     // in z, of the argument through which the state acts
    bool is_affine;  // it is a normal law, or one of logarithms, about an affine function of z
  };

  Mechanism(std::shared_ptr<const EquationSystem> equations, const Units& units,
            Parameters& parameters);

  [[nodiscard]] Index states() const { return std::ssize(z); }
  [[nodiscard]] Index effects() const { return std::ssize(eta); }
  [[nodiscard]] const Flow& flow(Moments moments) const {
    return flows.at(static_cast<std::size_t>(moments));
  }

  [[nodiscard]] bool is_weight(Index entry) const {
    return Range{0, weights.size()}.contains(entry - weights.offset);
  }
  /// -log of the weights' prior, for each of `points`, which have values for these `entries`.
  [[nodiscard]] Vector weight_penalties(const std::vector<Index>& entries,
                                        const Matrix& points) const;

  /// The value of each parameter, and the spread of each that varies by trial.
  void describe(const Parameters& parameters, std::vector<NamedArray>& arrays) const;
  /// As the user reads it: of the logarithm or the logit, if the parameter has bounds.
  [[nodiscard]] double spread_of(const Unknown& unknown, double coordinate) const {
    return first_spread * std::exp(coordinate) * (unknown.is_bounded() ? 1 : unknown.scale());
  }

  std::shared_ptr<const EquationSystem> system;
  Graph graph;
  /// The coordinates: of each unknown, of the spread of each effect, and of the mean first value of
  /// each state that has no line for it; then those of a network.
  Slot slot;
  Slot weights{};  // [K, units] of the network's last layer, with a standard normal prior
  Slot gate{};     // 1 if the network is in use, and else 0
  Slot sd;         // of each coordinate, by Laplace's approximation; zero until it is known

  // The variables.
  Nodes coordinates, eta, z, inputs, doses;
  Nodes values;  // of the unknowns, in a trial
  Node time;     // the user's
  Node slack;    // a further diffusion of every state, squared

  Tape to_values;
  Tape first_mean;
  std::vector<bool> starts_freely;  // such a state has a variance of 1 at first
  std::array<Flow, 3> flows;
  Tape drift;    // of z, were there no noise
  Tape shocks;   // G [K, motions]
  Tape signals;  // standardised
  std::vector<Channel> channels;
  bool has_doses = false;
};

}  // namespace hsde
