#include "formula/parser.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "base/fail.hpp"
#include "base/spelling.hpp"
#include "formula/tokens.hpp"

namespace hsde {
namespace {

using Terms = std::vector<Term>;

struct Function {
  const char* name;
  std::size_t arguments;
  Term (*make)(const Terms&);
};

constexpr std::array<Function, 11> functions{{
    {"exp", 1, [](const Terms& x) { return exp(x[0]); }},
    {"log", 1, [](const Terms& x) { return log(x[0]); }},
    {"sqrt", 1, [](const Terms& x) { return power(x[0], x[0].number(0.5)); }},
    {"sin", 1, [](const Terms& x) { return x[0].with(Op::sin); }},
    {"cos", 1, [](const Terms& x) { return x[0].with(Op::cos); }},
    {"tanh", 1, [](const Terms& x) { return -1 + 2 * logistic(2 * x[0]); }},
    {"logistic", 1, [](const Terms& x) { return logistic(x[0]); }},
    {"abs", 1, [](const Terms& x) { return max(x[0], -x[0]); }},
    {"step", 1, [](const Terms& x) { return x[0].with(Op::step); }},
    {"min", 2, [](const Terms& x) { return -max(-x[0], -x[1]); }},
    {"max", 2, [](const Terms& x) { return max(x[0], x[1]); }},
}};

struct LawName {
  const char* name;
  std::size_t arguments;
};

/// In the order of LawKind.
constexpr std::array<LawName, 6> law_names{{{"normal", 2},
                                            {"lognormal", 2},
                                            {"student_t", 3},
                                            {"poisson", 1},
                                            {"negative_binomial", 2},
                                            {"binomial", 2}}};

bool is_brownian(std::string_view name) {
  return name.starts_with("dW") &&
         name.find_first_not_of("0123456789_", 2) == std::string_view::npos;
}

bool is_differential(const Token& token) {
  return token.kind == Token::Kind::name && (token.text == "dt" || is_brownian(token.text));
}

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(text) { parsed_.time = graph().variable(); }

  ParsedEquations parse() {
    while (tokens_.next().kind != Token::Kind::end) {
      if (tokens_.next().kind != Token::Kind::end_of_line) line();
      if (const Token after = tokens_.take(); after.kind < Token::Kind::end_of_line)
        tokens_.refuse_at(after.place,
                          "an operator such as * is missing, or the line should end here.");
    }
    for (const auto& [name, definition] : definitions_) {
      if (definition.used) continue;
      tokens_.refuse_at(
          definition.place,
          fmt::format("{} is defined, and never used.{}", name,
                      name[0] == 'd' ? " If it is a differential, its terms need dt or dW." : ""));
    }
    if (parsed_.states.empty() || parsed_.laws.empty()) {
      refuse(R"(model.equations needs a differential, as in "dx = -k * x dt", and the law of a )"
             R"*(channel, as in "y ~ normal(x, sd)".)*");
    }
    std::erase_if(parsed_.others,
                  [&](const Name& name) { return state_named(name.text) != nullptr; });
    assign_first_values();
    return std::move(parsed_);
  }

 private:
  struct Definition {
    Node node;
    std::size_t place;
    bool used = false;
  };
  /// dt, a Brownian motion, or a dose: a variable that stands for it while its line is read.
  struct Differential : Name {
    std::size_t place;
    bool is_dose;
  };

  Graph& graph() { return parsed_.graph; }
  Term term_of(Node node) { return {&graph(), node}; }

  StateLine* state_named(const std::string& name) {
    const auto found = std::ranges::find(parsed_.states, name, &Name::text);
    return found == parsed_.states.end() ? nullptr : &*found;
  }

  void line() {
    const Token name = tokens_.take();
    if (name.kind != Token::Kind::name) tokens_.refuse_at(name.place, "a line starts with a name.");
    differentials_.clear();
    if (tokens_.accept('~')) {
      add_law(name);
    } else if (tokens_.accept('(')) {
      if (const Token when = tokens_.take(); when.kind != Token::Kind::number || when.number != 0)
        tokens_.refuse_at(when.place, "only the first value can be given, with 0 here.");
      tokens_.expect(')');
      tokens_.expect('=');
      first_values_.emplace_back(name, sum().node);
    } else {
      tokens_.expect('=');
      const Node right = sum().node;
      if (!differentials_.empty() && name.text.size() > 1 && name.text[0] == 'd')
        return add_state(name, right);
      check_new(name, name.text, std::ranges::count(parsed_.others, name.text, &Name::text) > 0);
      definitions_.emplace(name.text, Definition{right, name.place});
    }
    if (!differentials_.empty())
      tokens_.refuse_at(differentials_[0].place, R"(this belongs in a line such as "dx = ...".)");
  }

  void check_new(const Token& token, const std::string& name, bool is_taken) {
    if (is_taken || definitions_.contains(name) || name == "t" || name == "dt" || name == "pi") {
      tokens_.refuse_at(
          token.place,
          fmt::format("{} has a meaning already. Define each name once, and before it is used.",
                      name));
    }
  }

  void add_state(const Token& token, Node right) {
    const std::string name = token.text.substr(1);
    check_new(token, name, state_named(name) != nullptr);
    StateLine state{{name, variable_named(name)}};
    Nodes all;
    std::map<Node, Node> zeros;
    for (const Differential& one : differentials_) {
      all.push_back(one.variable);
      zeros[one.variable] = Graph::zero;
    }
    if (graph().substitute({right}, zeros)[0] != Graph::zero) {
      tokens_.refuse_at(
          token.place,
          "a term of this line has no dt, dW or dose. Put parentheses around a sum: (a - b) dt.");
    }
    for (const Differential& one : differentials_) {
      const Node factor = graph().derivatives({right}, one.variable)[0];
      if (graph().depends({factor}, all))
        tokens_.refuse_at(one.place, "a term has one dt, dW or dose, as a factor.");
      const std::string motion = one.text == "dW" ? fmt::format("dW at {}", one.place) : one.text;
      Node& total = one.is_dose        ? state.doses[one.text]
                    : one.text == "dt" ? state.drift
                                       : state.shocks[motion];
      total = graph().apply(Op::add, total, factor);
    }
    parsed_.states.push_back(std::move(state));
  }

  void add_law(const Token& channel) {
    if (std::ranges::count(parsed_.laws, channel.text, &LawLine::channel) > 0)
      tokens_.refuse_at(channel.place, "this channel has a law already.");
    const Token name = tokens_.take();
    const std::size_t kind = look_up(name, law_names, "law");
    tokens_.expect('(');
    LawLine law{channel.text, static_cast<LawKind>(kind)};
    std::ranges::transform(arguments(name, law_names.at(kind).arguments), law.arguments.begin(),
                           &Term::node);
    parsed_.laws.push_back(law);
  }

  void assign_first_values() {
    Nodes states;
    std::vector<std::string> names;
    for (const StateLine& state : parsed_.states) {
      states.push_back(state.variable);
      names.push_back(state.text);
    }
    for (const auto& [name, value] : first_values_) {
      StateLine* state = state_named(name.text);
      if (state == nullptr) {
        tokens_.refuse_at(name.place, fmt::format("{} has no differential. Did you mean {}?",
                                                  name.text, nearest(name.text, names)));
      }
      if (state->first || graph().depends({value}, states))
        tokens_.refuse_at(name.place,
                          "a state has one first value, of parameters and inputs alone.");
      state->first = value;
    }
  }

  template <class Table>
  std::size_t look_up(const Token& name, const Table& table, std::string_view noun) {
    std::vector<std::string> names;
    names.reserve(table.size());
    for (const auto& entry : table) names.emplace_back(entry.name);
    const auto found = std::ranges::find(names, name.text);
    if (found != names.end()) return found - names.begin();
    tokens_.refuse_at(name.place,
                      fmt::format("there is no such {}. Did you mean {}? There are: {}.", noun,
                                  nearest(name.text, names), fmt::join(names, ", ")));
  }

  /// After the opening parenthesis.
  Terms arguments(const Token& name, std::size_t count) {
    Terms found{sum()};
    while (tokens_.accept(',')) found.push_back(sum());
    tokens_.expect(')');
    if (found.size() != count)
      tokens_.refuse_at(name.place, fmt::format("{} takes {} argument(s).", name.text, count));
    return found;
  }

  Term sum() {
    const std::size_t place = tokens_.next().place;
    Term total = product();
    while (tokens_.next().is('+') || tokens_.next().is('-')) {
      const Op op = tokens_.take().is('+') ? Op::add : Op::subtract;
      total = total.with(op, product().node);
    }
    for (; checked_ < graph().size(); ++checked_) {
      if (!std::isfinite(graph()[checked_].value)) tokens_.refuse_at(place, "this is not finite.");
    }
    return total;
  }

  Term product() {
    Term total = signed_power();
    for (;;) {
      const bool divides = tokens_.accept('/');
      if (!divides && !tokens_.accept('*') && !is_differential(tokens_.next())) return total;
      total = total.with(divides ? Op::divide : Op::multiply, signed_power().node);
    }
  }

  Term signed_power() {
    constexpr int deepest = 64;
    if (++depth_ > deepest) tokens_.refuse_at(tokens_.next().place, "this is nested too deeply.");
    Term result = tokens_.accept('-')   ? -signed_power()
                  : tokens_.accept('+') ? signed_power()
                                        : atom();
    if (tokens_.accept('^')) result = power(result, signed_power());
    --depth_;
    return result;
  }

  Term atom() {
    const Token token = tokens_.take();
    if (token.kind == Token::Kind::number) return term_of(graph().constant(token.number));
    if (token.is('(')) {
      const Term inner = sum();
      tokens_.expect(')');
      return inner;
    }
    if (token.kind != Token::Kind::name)
      tokens_.refuse_at(token.place, "a number, a name or a parenthesis is missing here.");
    if (is_differential(token)) return differential(token, false);
    if (!tokens_.accept('(')) return term_of(variable_named(token.text));
    if (token.text != "dose") {
      const Function& function = functions.at(look_up(token, functions, "function"));
      return function.make(arguments(token, function.arguments));
    }
    const Token column = tokens_.take();
    if (column.kind != Token::Kind::name)
      tokens_.refuse_at(column.place, "dose takes the name of a column.");
    tokens_.expect(')');
    return differential(column, true);
  }

  Term differential(const Token& token, bool is_dose) {
    differentials_.push_back({{token.text, graph().variable()}, token.place, is_dose});
    return term_of(differentials_.back().variable);
  }

  Node variable_named(const std::string& name) {
    if (name == "t") return parsed_.time;
    if (name == "pi") return graph().constant(std::numbers::pi);
    if (const auto found = definitions_.find(name); found != definitions_.end()) {
      found->second.used = true;
      return found->second.node;
    }
    const auto found = std::ranges::find(parsed_.others, name, &Name::text);
    if (found != parsed_.others.end()) return found->variable;
    return parsed_.others.emplace_back(Name{name, graph().variable()}).variable;
  }

  Tokens tokens_;
  ParsedEquations parsed_;
  std::map<std::string, Definition> definitions_;
  std::vector<Differential> differentials_;  // of this line
  std::vector<std::pair<Token, Node>> first_values_;
  int depth_ = 0;
  Node checked_ = 0;  // the constants before it are finite
};

}  // namespace

ParsedEquations parse_equations(std::string_view text) {
  return Parser(text).parse();
}

}  // namespace hsde
