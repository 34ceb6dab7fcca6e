#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "formula/evaluator.hpp"
#include "formula/parser.hpp"
#include "hsde/error.hpp"

namespace hsde {
namespace {

/// An expression in the state x, at `x`: its value and its derivative.
std::pair<double, double> value_and_slope(const std::string& expression, double x) {
  ParsedEquations parsed = parse_equations("dx = (" + expression + ") dt\ny ~ normal(x, 1)");
  const StateLine& state = parsed.states[0];
  const Node slope = parsed.graph.derivatives({state.drift}, state.variable)[0];
  Evaluator evaluator(parsed.graph);
  evaluator[state.variable] = x;
  evaluator.run(Tape(parsed.graph, {state.drift, slope}));
  return {evaluator[state.drift][0], evaluator[slope][0]};
}

/// Empty if the text is a model.
std::string objection_to(const std::string& text) {
  try {
    static_cast<void>(parse_equations(text));
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

std::string random_expression(std::mt19937& random, int depth) {
  constexpr std::array forms{"(@ + @)",           "(@ - @)",         "@ * @",
                             "@ / (2 + sin(@))",  "exp(cos(@))",     "log(1 + (@)^2)",
                             "sqrt(3 + tanh(@))", "logistic(@)^(@)", "max(@, @ + 0.1)",
                             "min(@, @ - 0.1)",   "abs(@ + 0.01)",   "-(@)"};
  if (depth == 0) return random() % 3 == 0 ? "0.7" : "x";
  std::string text;
  for (const char letter : std::string_view(forms.at(random() % forms.size())))
    text += letter == '@' ? random_expression(random, depth - 1) : std::string(1, letter);
  return text;
}

TEST(Formula, OperatorsBindAsInMathematics) {
  const double x = 1.5;
  for (const auto& [text, value] : std::vector<std::pair<std::string, double>>{
           {"-x^2", -x * x},
           {"2^-x", std::pow(2, -x)},
           {"2**x^2", std::pow(2, x * x)},
           {"1 - x - 2", 1 - x - 2},
           {"6 / x / 2", 3 / x},
           {"(-x)^3 + 1e-1 *\n x # so", -x * x * x + 0.1 * x},
           {"x^0.5 \u2212 tanh(x)", std::sqrt(x) - std::tanh(x)},
           {"cos(pi * x / 3) + step(x - 2) + min(x, 1)", 1}}) {
    EXPECT_NEAR(value_and_slope(text + "\n", x).first, value, 1e-12) << text;
  }
}

TEST(Formula, DerivativesEqualDifferences) {
  std::mt19937 random(1);
  for (int n = 0; n < 300; ++n) {
    const std::string text = random_expression(random, 1 + n % 4);
    const double x = std::uniform_real_distribution(-1.0, 1.0)(random), h = 1e-6;
    const double difference =
        value_and_slope(text, x + h).first - value_and_slope(text, x - h).first;
    EXPECT_NEAR(value_and_slope(text, x).second, difference / (2 * h), 1e-6 + std::abs(difference))
        << text;
  }
}

TEST(Formula, NumberedMotionsAreSharedAndPlainOnesAreNot) {
  const ParsedEquations parsed =
      parse_equations("dx = a dW + dW1\ndy = dW + 2 * dW1\nz ~ poisson(x + y)");
  const auto &first = parsed.states[0].shocks, &second = parsed.states[1].shocks;
  ASSERT_EQ(first.size(), 2);
  for (const auto& [motion, factor] : first) EXPECT_EQ(second.contains(motion), motion == "dW1");
  EXPECT_EQ(parsed.graph.value_of(second.at("dW1")), 2);
}

TEST(Formula, AnErrorShowsItsPlace) {
  EXPECT_TRUE(objection_to("y ~ poisson(x)\ndx = \u03b2 x dt")
                  .ends_with("\n    dx = \u03b2 x dt\n           ^"));
  for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
           {"dx = a - x dt", "no dt"},
           {"dx = -x", "its terms need dt"},
           {"dx = dt * dW", "as a factor"},
           {"dx = epx(x) dt", "Did you mean exp?"},
           {"dx = k dt\nk = 2", "before it is used"},
           {"dx = dt\ndx = dt", "has a meaning already"},
           {"dx = dt\nz(0) = 1", "Did you mean x?"},
           {"dx = dt\nx(0) = x", "parameters and inputs alone"},
           {"dx = log(0) dt", "not finite"},
           {"dx = $(ls) dt", "no meaning"},
           {"dx = " + std::string(100, '(') + "x", "too deeply"},
           {std::string(30'000, ' '), "the limit"}}) {
    EXPECT_NE(objection_to("y ~ poisson(x)\n" + text).find(words), std::string::npos) << words;
  }
}

TEST(Formula, AChannelIsNamedAsInItsTable) {
  for (const std::string name : {"Water temp (°C)", "\"Water temp (°C)\"", "`Water temp (°C)`"}) {
    const ParsedEquations parsed = parse_equations("dx = -x dt;  " + name + " ~ normal(x, 1)");
    EXPECT_EQ(parsed.laws.at(0).channel, "Water temp (°C)");
  }
}

TEST(Formula, AnyTextIsAModelOrGetsAnError) {
  const std::string model =
      "f = b * S * I / `N 0`\ndS = -f dt + dose(A)\ndI = (f - g * I^2) dt + s * I dW1 # noise\n"
      "S(0) = 1e3; y ~ negative_binomial(max(I, 0), 2)\n";
  std::mt19937 random(2);
  int models = 0;
  for (int n = 0; n < 20'000; ++n) {
    std::string text = model;
    for (int change = 0; change <= n % 4; ++change) {
      const std::string piece = n % 7 == 0 ? std::string(1, static_cast<char>(random()))
                                           : model.substr(random() % model.size(), random() % 6);
      text.replace(random() % text.size(), random() % 4, piece);
    }
    const std::string objection = objection_to(text);
    models += objection.empty() ? 1 : 0;
    ASSERT_TRUE(objection.empty() || objection.starts_with("model.equations")) << text;
  }
  EXPECT_GT(models, 500);
}

}  // namespace
}  // namespace hsde
