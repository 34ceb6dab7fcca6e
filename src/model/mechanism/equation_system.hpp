#pragma once

#include "formula/parser.hpp"
#include "hsde/options.hpp"
#include "model/units.hpp"

namespace hsde {

/// A parameter of the equations. A fit moves its coordinate: any real number, and 0 at the start.
struct Unknown : Name {
  [[nodiscard]] bool is_bounded() const { return std::isfinite(low) || std::isfinite(high); }
  /// Of one without bounds: the size of a unit step from the start.
  [[nodiscard]] double scale() const { return start != 0 ? std::abs(start) : 1; }
  /// At a `coordinate`, in a trial that departs from the typical one by `shift`.
  [[nodiscard]] Term value(Term coordinate, Term shift) const;
  [[nodiscard]] double value(double coordinate, double shift = 0) const;

  double start = 1, low = -HUGE_VAL, high = HUGE_VAL;
  bool has_start = false, is_declared = false;  // by the deck
  bool fixed = false, by_trial = false;
  bool is_noise = false;  // it appears in no drift, and not in the centre of a law
};

/// The equations of a deck, with a meaning for each name (docs/equations.md).
struct EquationSystem : ParsedEquations {
  static constexpr Index most_states = 32, most_parameters = 200, most_effects = 12;

  /// Puts the laws in the order of `channels`. Refuses names that do not fit.
  EquationSystem(const ModelOptions& model, const std::vector<std::string>& channels,
                 std::vector<std::string> input_names, const Standardization& channel_units);

  /// The parameters that vary by trial.
  [[nodiscard]] Index effects() const;
  /// Those of the states, and then "effect on ka" and so on.
  [[nodiscard]] std::vector<std::string> state_names() const;
  /// Of the states and then of the effects, which are standard normal.
  [[nodiscard]] Standardization state_units(const Standardization& channel_units) const;

  std::vector<std::string> inputs;
  std::vector<Unknown> unknowns;
  bool has_network;           // beside the drift
  std::vector<bool> in_logs;  // for each state: whether it is followed by its logarithm
};

/// Whether the deck lists `name` as a parameter.
[[nodiscard]] bool declares(const ModelOptions& model, const std::string& name);

/// The argument of a law that says where its values lie.
[[nodiscard]] inline Node center_of(const LawLine& law) {
  return law.arguments[law.kind == LawKind::binomial ? 1 : 0];
}

}  // namespace hsde
