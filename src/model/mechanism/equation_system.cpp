#include "model/mechanism/equation_system.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/spelling.hpp"

namespace hsde {
namespace {

bool lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

void check_names(std::string_view key, const std::vector<std::string>& given,
                 const std::vector<std::string>& known) {
  for (const std::string& name : given) {
    if (lists(known, name)) continue;
    refuse("{} has {}, which is no parameter of the equations.{}", key, excerpt(name),
           known.empty() ? "" : fmt::format(R"( Did you mean "{}"?)", nearest(name, known)));
  }
}

std::vector<LawLine> in_order(const std::vector<LawLine>& laws,
                              const std::vector<std::string>& channels) {
  std::vector<LawLine> ordered;
  for (const std::string& channel : channels) {
    const auto law = std::ranges::find(laws, channel, &LawLine::channel);
    if (law == laws.end()) {
      refuse(
          "The channel {} has no law in model.equations. Spell it there as the data do, or "
          "leave it out of data.channels.",
          excerpt(channel));
    }
    ordered.push_back(*law);
  }
  for (const LawLine& law : laws) {
    if (!lists(channels, law.channel))
      refuse("model.equations has a law for {}, which data.channels lacks. Add it.",
             excerpt(law.channel));
  }
  return ordered;
}

/// If `variable` is itself the scale, the size or the degrees of freedom of a law: a start for it.
std::optional<double> start_of_shape(Node variable, const std::vector<LawLine>& laws,
                                     const Standardization& units) {
  for (std::size_t d = 0; d < laws.size(); ++d) {
    const auto& [channel, kind, arguments] = laws[d];
    if (arguments[2] == variable) return 10;
    if (arguments[1] != variable || kind == LawKind::binomial) continue;
    return kind == LawKind::negative_binomial
               ? 10
               : 0.3 * (kind == LawKind::lognormal ? 1 : units.scale[d]);
  }
  return {};
}

Unknown unknown_of(const Name& name, const ModelOptions& model, std::optional<double> shape,
                   bool is_noise) {
  Unknown unknown{name};
  const ParameterOptions given =
      model.parameters.contains(name.text) ? model.parameters.at(name.text) : ParameterOptions{};
  unknown.low = given.low.value_or(-HUGE_VAL);
  unknown.high = given.high.value_or(HUGE_VAL);
  if (shape || lists(model.positive, name.text)) unknown.low = std::max(unknown.low, 0.0);
  unknown.has_start = given.start.has_value();
  unknown.is_declared = shape || declares(model, name.text);
  unknown.fixed = lists(model.fixed, name.text);
  unknown.by_trial = lists(model.by_trial, name.text);
  unknown.is_noise = is_noise;
  const double low = unknown.low, high = unknown.high;
  const double usual = shape.value_or(is_noise ? 0.3 : 1);
  unknown.start = given.start.value_or(low < usual && usual < high ? usual
                                       : std::isinf(high)          ? 2 * low
                                       : std::isinf(low)           ? high - 1 - std::abs(high)
                                                                   : (low + high) / 2);
  if (unknown.fixed && (!given.start || unknown.by_trial))
    refuse(
        "model.fixed has {}. Give it a value in model.parameters, and keep it out of "
        "model.by_trial.",
        excerpt(name.text));
  if (!unknown.fixed && !(low < unknown.start && unknown.start < high)) {
    refuse(
        "The parameter {} starts at {}, and must lie strictly between {} and {}. Change "
        "model.parameters.",
        excerpt(name.text), unknown.start, low, high);
  }
  return unknown;
}

}  // namespace

// Without bounds, the hyperbolic sine reaches a value far from its start in few steps.
Term Unknown::value(Term coordinate, Term shift) const {
  if (fixed) return coordinate.number(start);
  if (!is_bounded()) return start + scale() * (0.5 * (exp(coordinate) - exp(-coordinate)) + shift);
  if (std::isinf(high)) return low + (start - low) * exp(coordinate + shift);
  if (std::isinf(low)) return high + (start - high) * exp(-coordinate - shift);
  return low +
         (high - low) * logistic(std::log((start - low) / (high - start)) + coordinate + shift);
}

double Unknown::value(double coordinate, double shift) const {
  Graph graph;
  const Term zero{&graph, Graph::zero};
  const Node result = value(zero.number(coordinate), zero.number(shift)).node;
  return graph[result].value;
}

bool declares(const ModelOptions& model, const std::string& name) {
  return model.parameters.contains(name) || lists(model.positive, name) ||
         lists(model.by_trial, name);
}

EquationSystem::EquationSystem(const ModelOptions& model, const std::vector<std::string>& channels,
                               std::vector<std::string> input_names,
                               const Standardization& channel_units)
    : ParsedEquations(parse_equations(model.equations)),
      inputs(std::move(input_names)),
      has_network(model.drift.kind == "neural") {
  laws = in_order(laws, channels);
  Nodes centers;
  for (const LawLine& law : laws) centers.push_back(center_of(law));
  for (const StateLine& state : states) {
    centers.insert(centers.end(), {state.drift, state.first.value_or(Graph::zero)});
    for (const auto& [input, factor] : state.doses) {
      if (!lists(inputs, input))
        refuse("The data have no input {} for the doses. Add it.", excerpt(input));
      centers.push_back(factor);
    }
    in_logs.push_back(lists(model.positive, state.text) && state.first != Graph::zero);
  }

  std::vector<std::string> names;
  for (const Name& name : others) {
    if (lists(inputs, name.text)) continue;
    names.push_back(name.text);
    unknowns.push_back(unknown_of(name, model, start_of_shape(name.variable, laws, channel_units),
                                  !graph.depends(centers, {name.variable})));
  }
  for (const auto& [name, given] : model.parameters) check_names("model.parameters", {name}, names);
  check_names("model.fixed", model.fixed, names);
  check_names("model.by_trial", model.by_trial, names);
  for (const StateLine& state : states) names.push_back(state.text);
  check_names("model.positive", model.positive, names);
  if (std::ssize(states) > most_states || std::ssize(unknowns) > most_parameters ||
      effects() > most_effects) {
    refuse(
        "The equations have {} states and {} parameters, {} of them by trial; the limits are {}, "
        "{} and {}.",
        states.size(), unknowns.size(), effects(), most_states, most_parameters, most_effects);
  }
}

Index EquationSystem::effects() const {
  return std::ranges::count_if(unknowns, &Unknown::by_trial);
}

std::vector<std::string> EquationSystem::state_names() const {
  std::vector<std::string> names;
  for (const StateLine& state : states) names.push_back(state.text);
  for (const Unknown& unknown : unknowns) {
    if (unknown.by_trial) names.push_back("effect on " + unknown.text);
  }
  return names;
}

// A state takes the units of a channel that shows it; else the size of its first value.
Standardization EquationSystem::state_units(const Standardization& channel_units) const {
  const std::size_t count = states.size() + effects();
  Standardization units{Numbers(count, 0), Numbers(count, 1), Numbers(count, 0)};
  Graph scratch = graph;
  std::map<Node, Node> starts;
  for (const Unknown& unknown : unknowns)
    starts[unknown.variable] = scratch.constant(unknown.start);
  for (std::size_t k = 0; k < states.size(); ++k) {
    const Node first = scratch.substitute({states[k].first.value_or(Graph::zero)}, starts)[0];
    const double size = std::abs(scratch.value_of(first).value_or(0));
    if (std::isnormal(size)) units.scale[k] = size;
    const Node logarithm = scratch.apply(Op::log, states[k].variable);
    for (std::size_t d = 0; d < laws.size(); ++d) {
      if (laws[d].arguments[0] !=
          (laws[d].kind == LawKind::lognormal ? logarithm : states[k].variable))
        continue;
      units.center[k] = channel_units.center[d];
      units.scale[k] = channel_units.scale[d];
    }
    if (!in_logs[k]) continue;
    units.center[k] = std::log(units.center[k] > 0 ? units.center[k] : units.scale[k]);
    units.scale[k] = units.log_scale[k] = 1;
  }
  return units;
}

}  // namespace hsde
