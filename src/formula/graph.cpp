#include "formula/graph.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/fail.hpp"
#include "formula/evaluator.hpp"

namespace hsde {

Graph::Graph() {
  intern({Op::constant, zero, zero, 0});
  intern({Op::constant, zero, zero, 1});
}

Node Graph::intern(const Entry& entry) {
  constexpr Index most_nodes = 500'000;
  const auto [place, is_new] = known_.try_emplace(
      {entry.op, entry.left, entry.right, std::bit_cast<std::uint64_t>(entry.value)},
      entries_.size());
  if (is_new) entries_.push_back(entry);
  if (size() > most_nodes)
    refuse("With their derivatives, the equations take over {} operations. Shorten them.",
           most_nodes);
  return place->second;
}

Node Graph::constant(double value) {
  return value == 0 ? zero : intern({Op::constant, zero, zero, value});
}

Node Graph::variable() {
  return intern({Op::variable, zero, zero, static_cast<double>(size())});
}

std::optional<double> Graph::value_of(Node node) const {
  return entries_[node].op == Op::constant ? std::optional(entries_[node].value) : std::nullopt;
}

Node Graph::apply(Op op, Node left, Node right) {
  if (const auto a = value_of(left), b = value_of(right); a && b)
    return constant(operate(op, *a, *b)[0]);
  if ((op == Op::add || op == Op::multiply) && left < right) std::swap(left, right);
  if ((op == Op::add || op == Op::subtract) && right == zero) return left;
  if ((op == Op::multiply || op == Op::divide) && (left == zero || right == one)) return left;
  if (op == Op::multiply && right == zero) return zero;
  if (op == Op::log && entries_[left].op == Op::exp) return entries_[left].left;
  return intern({op, left, right});
}

Nodes Graph::parts_of(const Nodes& roots) const {
  std::vector<bool> used(entries_.size());
  for (const Node root : roots) used[root] = true;
  Nodes parts;
  for (auto node = static_cast<Node>(size()); node-- > 0;) {
    if (!used[node]) continue;
    parts.push_back(node);
    used[entries_[node].left] = used[entries_[node].right] = true;
  }
  std::ranges::reverse(parts);
  return parts;
}

bool Graph::depends(const Nodes& roots, const Nodes& on) const {
  const Nodes parts = parts_of(roots);
  return std::ranges::any_of(on,
                             [&](Node node) { return std::ranges::binary_search(parts, node); });
}

Nodes Graph::substitute(const Nodes& in, std::map<Node, Node> replacements) {
  for (const Node node : parts_of(in)) {
    const Entry entry = entries_[node];
    if (replacements.contains(node)) continue;
    replacements[node] = entry.op <= Op::variable
                             ? node
                             : apply(entry.op, replacements[entry.left], replacements[entry.right]);
  }
  Nodes results;
  for (const Node node : in) results.push_back(replacements[node]);
  return results;
}

Nodes Graph::derivatives(const Nodes& of, Node variable) {
  Nodes slopes(entries_.size(), zero);
  slopes[variable] = one;
  for (const Node node : parts_of(of)) {
    const Entry entry = entries_[node];
    if (slopes[entry.left] == zero && slopes[entry.right] == zero) continue;
    const Term y{this, node}, a{this, entry.left}, b{this, entry.right};
    const Term da{this, slopes[entry.left]}, db{this, slopes[entry.right]};
    slopes[node] =
        [&] {
          switch (entry.op) {
            case Op::add:
              return da + db;
            case Op::subtract:
              return da - db;
            case Op::multiply:
              return da * b + a * db;
            case Op::divide:
              return (da - y * db) / b;
            case Op::max:
              return db + (a - b).with(Op::step) * (da - db);
            case Op::exp:
              return y * da;
            case Op::log:
              return da / a;
            case Op::sqrt:
              return 0.5 * da / y;
            case Op::sin:
              return a.with(Op::cos) * da;
            case Op::cos:
              return -a.with(Op::sin) * da;
            default:
              return y.number(0);
          }
        }()
            .node;
  }
  Nodes results;
  for (const Node node : of) results.push_back(slopes[node]);
  return results;
}

Term power(Term base, Term exponent) {
  const double n = exponent.graph->value_of(exponent.node).value_or(NAN);
  if (n == std::round(n) && std::abs(n) <= 16) {
    Term result = base.number(1);
    for (int k = 0; k < std::abs(n); ++k) result = result * base;
    return n < 0 ? base.number(1) / result : result;
  }
  const bool is_positive = (*base.graph)[base.node].op == Op::exp;
  if (!is_positive) base = max(base, base.number(1e-300));
  return n == 0.5 ? base.with(Op::sqrt) : exp(exponent * log(base));
}

}  // namespace hsde
