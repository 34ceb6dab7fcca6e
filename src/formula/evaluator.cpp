#include "formula/evaluator.hpp"

#include "base/pack_math.hpp"

namespace hsde {

Pack<double> operate(Op op, Pack<double> left, Pack<double> right) {
  switch (op) {
    case Op::add:
      return left + right;
    case Op::subtract:
      return left - right;
    case Op::multiply:
      return left * right;
    case Op::divide:
      return left / right;
    case Op::max:
      return max(left, right);
    case Op::exp:
      return exp(left);
    case Op::log:
      return log(left);
    case Op::sqrt:
      return sqrt(left);
    case Op::sin:
      return sincos(left).first;
    case Op::cos:
      return sincos(left).second;
    case Op::step:
      return if_less(left, 0, 0, 1);
    default:
      return left;
  }
}

Tape::Tape(const Graph& graph, Nodes wanted) : outputs(std::move(wanted)) {
  for (const Node node : graph.parts_of(outputs)) {
    const Graph::Entry& entry = graph[node];
    if (entry.op > Op::variable) steps.push_back({entry.op, node, entry.left, entry.right});
  }
}

Evaluator::Evaluator(const Graph& graph) {
  for (Node node = 0; node < graph.size(); ++node)
    values_.emplace_back(graph.value_of(node).value_or(0));
}

// Sums and products are most of any tape, and spare the call.
void Evaluator::run(const Tape& tape) {
  Pack<double>* const values = values_.data();
  for (const auto [op, result, left, right] : tape.steps) {
    const Pack<double> a = values[left], b = values[right];
    values[result] = op == Op::multiply   ? a * b
                     : op == Op::add      ? a + b
                     : op == Op::subtract ? a - b
                                          : operate(op, a, b);
  }
}

}  // namespace hsde
