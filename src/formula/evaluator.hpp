#pragma once

#include "base/pack.hpp"
#include "formula/graph.hpp"

namespace hsde {

[[nodiscard]] Pack<double> operate(Op op, Pack<double> left, Pack<double> right);

/// The operations that give some nodes of a Graph from its variables.
struct Tape {
  struct Step {
    Op op;
    Node result, left, right;
  };

  Tape() = default;
  Tape(const Graph& graph, Nodes wanted);

  Nodes outputs;
  std::vector<Step> steps;
};

/// A value in each lane for every node of a Graph. The caller sets those of the variables.
class Evaluator {
 public:
  explicit Evaluator(const Graph& graph);

  [[nodiscard]] Pack<double>& operator[](Node node) { return values_[node]; }
  void run(const Tape& tape);

 private:
  std::vector<Pack<double>> values_;
};

}  // namespace hsde
