#pragma once

#include <array>
#include <string>
#include <string_view>

#include "formula/graph.hpp"

// The language of `model.equations` (docs/equations.md).

namespace hsde {

enum class LawKind { normal, lognormal, student_t, poisson, negative_binomial, binomial };

[[nodiscard]] inline bool is_of_counts(LawKind kind) {
  return kind >= LawKind::poisson;
}

struct Name {
  std::string text;
  Node variable = 0;
};

struct StateLine : Name {
  Node drift = Graph::zero;
  std::map<std::string, Node> shocks{};  // the factor of each Brownian motion
  std::map<std::string, Node> doses{};   // and of each input that is a dose
  std::optional<Node> first{};
};

struct LawLine {
  std::string channel;
  LawKind kind = LawKind::normal;
  std::array<Node, 3> arguments{};  // zero beyond its own
};

struct ParsedEquations {
  Graph graph;
  Node time = 0;
  std::vector<StateLine> states;
  std::vector<LawLine> laws;
  std::vector<Name> others;  // inputs and parameters, as they first appear
};

/// Refuses anything else than a whole model.
[[nodiscard]] ParsedEquations parse_equations(std::string_view text);

}  // namespace hsde
