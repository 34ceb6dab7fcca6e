#include <fmt/format.h>

#include <toml++/toml.h>

#include "helmholtz/cubic_drift.hpp"
#include "helmholtz/path_cost.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

void flatten(const toml::node& node, Numbers& numbers) {
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& entry : *array) flatten(entry, numbers);
  } else {
    numbers.push_back(node.value<double>().value());
  }
}

/// One case of tests/reference/path_cost.toml.
struct Case {
  [[nodiscard]] Numbers numbers(std::string_view key) const {
    Numbers result;
    flatten(table.at(key), result);
    return result;
  }
  [[nodiscard]] Index dim() const { return std::ssize(numbers("m")); }
  [[nodiscard]] Matrix matrix(std::string_view key) const {
    const Numbers entries = numbers(key);
    return Eigen::Map<const Matrix>(entries.data(), dim(), std::ssize(entries) / dim());
  }

  toml::table table;
};

std::vector<Case> reference_cases() {
  const toml::table file = toml::parse_file(HSDE_SOURCE_DIR "/tests/reference/path_cost.toml");
  std::vector<Case> cases;
  for (const toml::node& node : *file["case"].as_array()) cases.push_back({*node.as_table()});
  return cases;
}

/// The cost in each unit of the user's time, computed in `units`.
double cost_of(const Case& given, const Units& units, const PathSettings& settings) {
  const Index dim = given.dim();
  const Matrix g = given.matrix("G");
  ModelOptions options =
      model_options(static_cast<int>(dim), "linear", g.isDiagonal() ? "diagonal" : "full");
  options.diffusion.scale = to_rows(g);
  Model model(spec_of(options), units);
  model.drift = std::make_unique<CubicDrift>(
      std::array{given.numbers("linear"), given.numbers("quadratic"), given.numbers("cubic")},
      units);
  StartingPoint start;
  start.units = units;
  model.diffusion.start(model.parameters, options.diffusion, start);

  const Matrix shrink = as_vector(units.states.scale).cwiseInverse().asDiagonal();
  Marginal<double> q(dim);
  set_lanes(q.mean, times(shrink, given.matrix("m") - as_vector(units.states.center)));
  set_lanes(q.mean_rate, units.time * times(shrink, given.matrix("m_dot")));
  set_lanes(q.covariance, times(times(shrink, given.matrix("S")), shrink));
  set_lanes(q.covariance_rate, units.time * times(times(shrink, given.matrix("S_dot")), shrink));

  ModelKernels<double> kernels(model);
  const Draws<double> draws;
  const auto cost = make_path_cost(kernels, settings);
  cost->prepare({&q, &draws});
  return cost->cost(1 / units.time, nullptr)[lanes<double> - 1];
}

void expect_reference_values(Units (*units)(Index, Index)) {
  const std::vector<Case> cases = reference_cases();
  ASSERT_EQ(cases.size(), 7);
  for (const Case& given : cases) {
    const StateRule exact = StateRule::quadrature(given.dim(), 4);  // integrands have degree 6
    for (const auto& [gauge, key] :
         {std::pair{Gauge::symmetric, "cost_symmetric"}, std::pair{Gauge::sqrt, "cost_sqrt"}}) {
      for (int degree = 0; degree <= 3; ++degree) {
        for (int stein = 0; stein <= 3; ++stein) {
          const double cost =
              cost_of(given, units(given.dim(), 1), {degree, gauge, stein, exact, exact});
          EXPECT_TRUE(is_close(cost, given.numbers(key).at(degree), 1e-9))
              << fmt::format("{}, {}, degree {}, Stein order {}", given.table["name"].value_or(""),
                             key, degree, stein);
        }
      }
    }
  }
}

TEST(ReferenceCost, MatchesTheMultiIndexFormula) {
  expect_reference_values(plain_units);
}

// At degree 0 this holds only if the gauge is taken in the user's coordinates.
TEST(ReferenceCost, DoesNotDependOnTheInternalUnits) {
  expect_reference_values(awkward_units);
}

}  // namespace
}  // namespace hsde
