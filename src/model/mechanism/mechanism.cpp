#include "model/mechanism/mechanism.hpp"

#include <algorithm>
#include <set>
#include "base/random.hpp"

namespace hsde {
namespace {

using TermRows = std::vector<std::vector<Term>>;

Nodes new_variables(Graph& graph, Index count) {
  Nodes nodes(count);
  for (Node& node : nodes) node = graph.variable();
  return nodes;
}

/// Builds the tapes of a Mechanism whose variables are there.
class Compiler {
 public:
  Compiler(Mechanism& mechanism, const Units& units)
      : out_(&mechanism),
        system_(mechanism.system.get()),
        units_(&units),
        dim_(mechanism.states()),
        zero_{&mechanism.graph, Graph::zero} {
    for (Index k = 0; k < dim_; ++k) {
      const Term plain = units.states.center[k] + units.states.scale[k] * at(out_->z[k]);
      meanings_[system_->states[k].variable] = (system_->in_logs[k] ? exp(plain) : plain).node;
    }
    for (const Name& name : system_->others) {
      if (const Index u = input_named(name.text); u < units.inputs.size())
        meanings_[name.variable] = input(u, out_->inputs).node;
    }
    for (const Unknown& unknown : system_->unknowns) {
      if (unknown.fixed) meanings_[unknown.variable] = zero_.number(unknown.start).node;
    }
  }

  void compile_start() {
    Nodes values, means;
    const Node* next = out_->coordinates.data() + system_->unknowns.size();
    for (std::size_t p = 0, effect = 0; const Unknown& unknown : system_->unknowns) {
      const Term shift = unknown.by_trial
                             ? Mechanism::first_spread * exp(at(*next++)) * at(out_->eta[effect++])
                             : zero_;
      values.push_back(unknown.value(at(out_->coordinates[p++]), shift).node);
    }
    for (Index k = 0; k < dim_; ++k) {
      const std::optional<Node> first = system_->states[k].first;
      means.push_back(
          (first ? to_internal(k, meaning(*first)) : Unknown{{}, 0}.value(at(*next++), zero_))
              .node);
      out_->starts_freely.push_back(!first);
    }
    out_->to_values = tape(values);
    out_->first_mean = tape(means);
  }

  /// By Ito's rule, a logarithm loses half its variance.
  void compile_motion() {
    std::set<std::string> motions;
    for (const StateLine& state : system_->states) {
      for (const auto& [motion, factor] : state.shocks) motions.insert(motion);
    }
    Nodes drift, shocks;
    for (Index k = 0; k < dim_; ++k) {
      const StateLine& state = system_->states[k];
      const Term x = meaning(state.variable);
      const Term size = system_->in_logs[k] ? x : zero_.number(units_->states.scale[k]);
      Term rate = units_->time * (meaning(state.drift) / size) + network(k);
      drift.push_back(rate.node);
      shocks_.emplace_back();
      for (const std::string& motion : motions) {
        const Term factor =
            state.shocks.contains(motion) ? meaning(state.shocks.at(motion)) : zero_;
        const Term shock = shocks_[k].emplace_back(std::sqrt(units_->time) * (factor / size));
        shocks.push_back(shock.node);
        if (system_->in_logs[k]) rate = rate - 0.5 * (shock * shock);
      }
      rates_.push_back(rate.node);
      Term dosed = x;
      for (const auto& [name, factor] : state.doses)
        dosed = dosed + meaning(factor) * at(out_->doses[input_named(name)]);
      jumps_.push_back(state.doses.empty() ? out_->z[k] : to_internal(k, dosed).node);
      out_->has_doses = out_->has_doses || !state.doses.empty();
    }
    out_->drift = tape(drift);
    out_->shocks = tape(shocks);
    compile_flows();
  }

  void compile_laws() {
    Nodes signals;
    for (Index d = 0; const LawLine& law : system_->laws) {
      Nodes arguments;
      for (const Node argument : law.arguments) arguments.push_back(meaning(argument).node);
      const Term first = at(arguments[0]), center = meaning(center_of(law));
      const Term signal = law.kind == LawKind::lognormal  ? exp(first)
                          : law.kind == LawKind::binomial ? first * center
                                                          : first;
      signals.push_back(
          (1 / units_->channels.scale[d] * (-units_->channels.center[d] + signal)).node);
      const auto moves = [&](const Nodes& nodes) { return out_->graph.depends(nodes, out_->z); };
      const Node acting = moves({center.node})    ? center.node
                          : moves({arguments[1]}) ? arguments[1]
                                                  : arguments[2];
      Nodes slopes;
      const TermRows jacobian = jacobian_of({acting});
      for (const Term slope : jacobian[0]) slopes.push_back(slope.node);
      const bool is_affine =
          law.kind <= LawKind::lognormal && !moves(slopes) && !moves({arguments[1]});
      out_->channels.push_back({law.kind, tape(arguments), tape(slopes), is_affine});
      ++d;
    }
    out_->signals = tape(signals);
  }

 private:
  [[nodiscard]] Term at(Node node) const { return {zero_.graph, node}; }
  [[nodiscard]] Tape tape(const Nodes& outputs) const { return {out_->graph, outputs}; }
  [[nodiscard]] Term meaning(Node node) const {
    return at(out_->graph.substitute({node}, meanings_)[0]);
  }
  [[nodiscard]] Index input_named(const std::string& name) const {
    return std::ranges::find(system_->inputs, name) - system_->inputs.begin();
  }
  [[nodiscard]] Term input(Index u, const Nodes& variables) const {
    return units_->inputs.center[u] + units_->inputs.scale[u] * at(variables[u]);
  }
  [[nodiscard]] Term to_internal(Index k, Term x) const {
    return 1 / units_->states.scale[k] *
           (-units_->states.center[k] + (system_->in_logs[k] ? log(x) : x));
  }

  /// Its first layer is drawn, and stays. A weight of 1 moves a state by a tenth in a gap.
  [[nodiscard]] Term network(Index k) const {
    const auto coordinate = [&](Index entry) {
      return at(out_->coordinates[entry - out_->slot.offset]);
    };
    const auto drawn = [](Index unit, Index n) {
      return 4 * (uniform(0, Purpose::weights, unit, n) - 0.5);
    };
    const Slot weights = out_->weights;
    Term total = zero_;
    for (Index unit = 0; unit < weights.cols; ++unit) {
      Term sum = zero_.number(drawn(unit, dim_));
      for (Index j = 0; j < dim_; ++j)
        sum = sum + drawn(unit, j) / std::sqrt(dim_) * at(out_->z[j]);
      total = total +
              coordinate(weights.offset + k * weights.cols + unit) * (-1 + 2 * logistic(2 * sum));
    }
    return weights.cols > 0 ? 0.1 * coordinate(out_->gate.offset) * total : zero_;
  }

  [[nodiscard]] TermRows jacobian_of(const Nodes& nodes) const {
    TermRows rows(nodes.size());
    for (const Node variable : out_->z) {
      for (std::size_t i = 0; const Node slope : out_->graph.derivatives(nodes, variable))
        rows[i++].push_back(at(slope));
    }
    return rows;
  }

  /// a b^T
  [[nodiscard]] TermRows times_transposed(const TermRows& a, const TermRows& b) const {
    TermRows rows(dim_, std::vector(dim_, zero_));
    for (Index i = 0; i < dim_; ++i) {
      for (Index j = 0; j < dim_; ++j) {
        for (std::size_t k = 0; k < a[i].size(); ++k) rows[i][j] = rows[i][j] + a[i][k] * b[j][k];
      }
    }
    return rows;
  }

  /// The sum of |J_ij J_ji| does not depend on the states' units. A logarithm also may not move
  /// far.
  [[nodiscard]] Node squared_rate(const TermRows& jacobian) const {
    Term total = zero_;
    for (Index i = 0; i < dim_; ++i) {
      if (system_->in_logs[i]) total = total + 0.25 * (at(rates_[i]) * at(rates_[i]));
      for (Index j = 0; j < dim_; ++j) {
        const Term loop = jacobian[i][j] * jacobian[j][i];
        total = total + (i == j ? loop : max(loop, -loop));
      }
    }
    return total.node;
  }

  // m' = f,  P' = J P + P J^T + G G^T,  Phi' = J Phi;  and across a jump, P = J P J^T.
  void compile_flows() {
    const TermRows slopes = jacobian_of(rates_), jump_slopes = jacobian_of(jumps_);
    Nodes variables = out_->z, rates = rates_, jumps = jumps_;
    const auto add = [&](Term variable, Term rate, Term jump) {
      variables.push_back(variable.node);
      rates.push_back(rate.node);
      jumps.push_back(jump.node);
    };
    const auto finish = [&](Mechanism::Flow& flow) {
      Nodes outputs = rates;
      outputs.push_back(squared_rate(slopes));
      flow = {variables, tape(outputs), tape(jumps)};
    };
    finish(out_->flows[0]);

    TermRows covariance(dim_, std::vector(dim_, zero_)), transition_t = covariance;
    for (Index i = 0; i < dim_; ++i) {
      for (Index j = 0; j <= i; ++j)
        covariance[i][j] = covariance[j][i] = at(out_->graph.variable());
      for (Term& entry : transition_t[i]) entry = at(out_->graph.variable());
    }
    const TermRows spread = times_transposed(slopes, covariance),
                   noise = times_transposed(shocks_, shocks_);
    const TermRows jumped =
        times_transposed(times_transposed(jump_slopes, covariance), jump_slopes);
    for (Index i = 0; i < dim_; ++i) {
      for (Index j = 0; j <= i; ++j)
        add(covariance[i][j],
            spread[i][j] + spread[j][i] + noise[i][j] + (i == j ? at(out_->slack) : zero_),
            jumped[i][j]);
    }
    finish(out_->flows[1]);

    const TermRows carried = times_transposed(slopes, transition_t),
                   kicked = times_transposed(jump_slopes, transition_t);
    for (Index i = 0; i < dim_; ++i) {
      for (Index j = 0; j < dim_; ++j) add(transition_t[j][i], carried[i][j], kicked[i][j]);
    }
    finish(out_->flows[2]);
  }

  Mechanism* out_;
  const EquationSystem* system_;
  const Units* units_;
  Index dim_;
  Term zero_;
  std::map<Node, Node> meanings_;  // of the text's variables
  Nodes rates_, jumps_;            // of z
  TermRows shocks_;
};

}  // namespace

Mechanism::Mechanism(std::shared_ptr<const EquationSystem> equations, const Units& units,
                     Parameters& parameters)
    : system(std::move(equations)),
      graph(system->graph),
      slot{parameters.size(), 0, 1},
      eta(new_variables(graph, system->effects())),
      z(new_variables(graph, std::ssize(system->states))),
      inputs(new_variables(graph, units.inputs.size())),
      doses(new_variables(graph, units.inputs.size())),
      time(system->time),
      slack(graph.variable()) {
  for (const Unknown& unknown : system->unknowns) {
    parameters.add("equations.p" + std::to_string(values.size()), 1, 1, !unknown.fixed);
    values.push_back(unknown.variable);
  }
  if (effects() > 0) parameters.add("equations.spread", effects(), 1, true);
  const Index free = std::ranges::count(system->states, std::optional<Node>(), &StateLine::first);
  if (free > 0) parameters.add("equations.first", free, 1, true);
  if (system->has_network) {
    weights =
        parameters.add("equations.weights", states(), std::min<Index>(4 + 2 * states(), 16), true);
    gate = parameters.add("equations.gate", 1, 1, false);
  }
  slot.rows = parameters.size() - slot.offset;
  sd = parameters.add("equations.sd", slot.rows, 1, false);
  coordinates = new_variables(graph, slot.rows);

  Compiler compiler(*this, units);
  compiler.compile_start();
  compiler.compile_motion();
  compiler.compile_laws();
}

Vector Mechanism::weight_penalties(const std::vector<Index>& entries, const Matrix& points) const {
  Vector penalties = Vector::Zero(points.rows());
  for (Index i = 0; i < points.cols(); ++i) {
    if (is_weight(entries[i])) penalties += points.col(i).cwiseAbs2() / 2;
  }
  return penalties;
}

void Mechanism::describe(const Parameters& parameters, std::vector<NamedArray>& arrays) const {
  Index spread = std::ssize(values);
  for (Index p = 0; const Unknown& unknown : system->unknowns) {
    std::string name = unknown.text;  // a dot or a slash would make it a group of results.h5
    std::ranges::replace_if(
        name, [](char sign) { return sign == '.' || sign == '/'; }, '_');
    arrays.push_back({"parameters." + name, {}, {unknown.value(parameters[slot](p++))}});
    if (unknown.by_trial)
      arrays.push_back(
          {"parameters.sd(" + name + ")", {}, {spread_of(unknown, parameters[slot](spread++))}});
  }
}

}  // namespace hsde
