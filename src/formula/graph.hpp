#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "base/index.hpp"

// Expressions, as a graph in which equal parts are one node, and each node follows its operands.

namespace hsde {

enum class Op : std::uint8_t {
  constant,
  variable,
  add,
  subtract,
  multiply,
  divide,
  max,
  exp,
  log,
  sqrt,
  sin,
  cos,
  step,  // 1 from zero on, and 0 below
};

/// A place in a Graph.
using Node = int;
using Nodes = std::vector<Node>;

class Graph {
 public:
  struct Entry {
    Op op = Op::constant;
    Node left = 0, right = 0;
    double value = 0;  // of a constant
  };
  static constexpr Node zero = 0, one = 1;

  Graph();

  [[nodiscard]] Node constant(double value);
  /// A new one.
  [[nodiscard]] Node variable();
  /// Folds constants, and leaves out what zeros and ones make idle. Refuses a graph that is huge.
  [[nodiscard]] Node apply(Op op, Node left, Node right = zero);

  [[nodiscard]] Nodes derivatives(const Nodes& of, Node variable);
  [[nodiscard]] Nodes substitute(const Nodes& in, std::map<Node, Node> replacements);

  /// All that `roots` are made of, and themselves, in order.
  [[nodiscard]] Nodes parts_of(const Nodes& roots) const;
  [[nodiscard]] bool depends(const Nodes& roots, const Nodes& on) const;
  [[nodiscard]] std::optional<double> value_of(Node node) const;

  [[nodiscard]] const Entry& operator[](Node node) const { return entries_[node]; }
  [[nodiscard]] Index size() const { return std::ssize(entries_); }

 private:
  Node intern(const Entry& entry);

  std::vector<Entry> entries_;
  std::map<std::tuple<Op, Node, Node, std::uint64_t>, Node> known_;
};

/// A node with its graph, so that code can build an expression as it would compute it.
struct Term {
  [[nodiscard]] Term with(Op op, Node other = Graph::zero) const {
    return {graph, graph->apply(op, node, other)};
  }
  [[nodiscard]] Term number(double value) const { return {graph, graph->constant(value)}; }

  friend Term operator+(Term a, Term b) { return a.with(Op::add, b.node); }
  friend Term operator-(Term a, Term b) { return a.with(Op::subtract, b.node); }
  friend Term operator*(Term a, Term b) { return a.with(Op::multiply, b.node); }
  friend Term operator/(Term a, Term b) { return a.with(Op::divide, b.node); }
  friend Term operator-(Term a) { return a.number(0) - a; }
  friend Term operator+(double a, Term b) { return b.number(a) + b; }
  friend Term operator*(double a, Term b) { return b.number(a) * b; }

  friend Term max(Term a, Term b) { return a.with(Op::max, b.node); }
  friend Term exp(Term x) { return x.with(Op::exp); }
  friend Term log(Term x) { return x.with(Op::log); }
  friend Term logistic(Term x) { return x.number(1) / (1 + exp(-max(x, x.number(-300)))); }

  Graph* graph;
  Node node;
};

/// Unless the exponent is a small whole number, a negative base counts as zero.
[[nodiscard]] Term power(Term base, Term exponent);

}  // namespace hsde
