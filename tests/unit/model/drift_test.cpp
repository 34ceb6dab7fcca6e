#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>

#include "nn/activation.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

/// Derivatives 0 to 4, in extended precision and by other formulas than the kernel's.
std::array<long double, 5> from_libm(Activation sigma, long double x) {
  const long double t = std::tanh(sigma == Activation::tanh ? x : x / 2);
  const long double q = 1 - t * t;
  const std::array tanh{t, q, -2 * t * q, q * (6 * t * t - 2), q * t * (16 - 24 * t * t)};
  const std::array s{(1 + t) / 2, tanh[1] / 4, tanh[2] / 8, tanh[3] / 16, tanh[4] / 32};
  if (sigma == Activation::cosine)
    return {std::cos(x), -std::sin(x), -std::cos(x), std::sin(x), std::cos(x)};
  if (sigma == Activation::tanh) return tanh;
  if (sigma == Activation::sigmoid) return s;
  if (sigma == Activation::softplus) return {std::log1p(std::exp(x)), s[0], s[1], s[2], s[3]};
  return {x * s[0], x * s[1] + s[0], x * s[2] + 2 * s[1], x * s[3] + 3 * s[2], x * s[4] + 4 * s[3]};
}

template <class T>
void expect_libm_values() {
  const Batch<T> x(1);
  const Batch<T> result(1, 5);
  for (const Activation sigma : {Activation::tanh, Activation::softplus, Activation::silu,
                                 Activation::sigmoid, Activation::cosine}) {
    std::array<double, 5> ulps{};
    for (int n = -2000; n <= 2000; ++n) {
      x(0) = static_cast<T>(800 * std::pow(n / 2000.0, 3));
      activate<T>(sigma, result.column(0), result.columns(1, 4), x);
      const auto expected = from_libm(sigma, x(0)[0]);
      for (int k = 0; k <= 4; ++k) {
        ASSERT_TRUE(std::isfinite(result(0, k)[0])) << x(0)[0];
        const long double error =
            std::abs(result(0, k)[0] - expected[k]) / std::max(std::abs(expected[k]), 1.0L);
        ulps[k] = std::max(ulps[k], static_cast<double>(error / std::numeric_limits<T>::epsilon()));
      }
    }
    for (int k = 0; k <= 4; ++k) {  // Each derivative of tanh is about twice as large as the last.
      EXPECT_TRUE(is_within(ulps[k] / (sigma == Activation::tanh ? 1 << k : 1), 4))
          << "activation " << static_cast<int>(sigma) << ", derivative " << k;
    }
  }
}

TEST(Activation, MatchesLibm) {
  expect_libm_values<double>();
  expect_libm_values<float>();
}

constexpr Index dim = 3;

std::vector<ModelOptions> all_drifts() {
  std::vector drifts{model_options(dim, "linear"), model_options(dim, "neural"),
                     model_options(dim, "gp")};
  for (const char* activation : {"tanh", "softplus", "silu"}) {
    for (const auto& hidden : {std::vector{5}, {4, 3}, {2, 5, 4}}) {
      drifts.push_back(model_options(dim, "mlp"));
      drifts.back().drift.activation = activation;
      drifts.back().drift.hidden = hidden;
    }
  }
  for (const int degree : {1, 2, 4}) {
    drifts.push_back(model_options(dim, "polynomial"));
    drifts.back().drift.degree = degree;
  }
  drifts.push_back(model_options(dim, "mlp"));
  drifts.back().drift.hidden = {33,
                                35};  // wide enough for a gradient that is summed over the lanes
  return drifts;
}

/// A drift with random parameters.
struct RandomDrift {
  explicit RandomDrift(const ModelOptions& options)
      : model(spec_of(options), awkward_units(dim, 1)),
        working(model.parameters),
        trace(__FILE__, __LINE__,
              fmt::format("{} {} [{}]", options.drift.kind, *options.drift.activation,
                          fmt::join(options.drift.hidden, ", "))) {
    samples.survey(model);
    samples.disturb(model.parameters, 0.9);
    model.drift->confine(model.parameters, {{-0.1, -2, 0.3}, {0.2, 2, 0.35}});
    working.load(model.parameters.values());
  }

  /// Derivative `order` at `x`, as a dense tensor [K, K^order], from a jet of order `of_jet`.
  Matrix tensor(const Matrix& x, int order, int of_jet) {
    const JetShape shape = JetShape::derivatives(dim, of_jet);
    const Batch<double> state(dim);
    const Batch<double> jet(dim, shape.columns());
    set_lanes(state, x);
    model.drift->kernel(working, shape)->forward({state}, jet);
    return Matrix::NullaryExpr(dim, power(dim, order), [&](Index i, Index entry) {
      return jet(i, shape.column(order, entry))[0];
    });
  }

  Samples samples;
  Model model;
  WorkingParameters<double> working;
  ::testing::ScopedTrace trace;
};

// Above the wall, inside it, and below it.
const Matrix probe = Eigen::Vector3d(0.9, -0.4, -0.7);

TEST(Drift, JetsAreDifferencesOfLowerOrders) {
  for (const ModelOptions& options : all_drifts()) {
    RandomDrift drift(options);
    for (int order = 1; order <= 3; ++order) {
      Matrix expected(dim, power(dim, order));
      const Index rest = expected.cols() / dim;
      for (Index j = 0; j < dim; ++j) {
        expected.middleCols(j * rest, rest) = derivative([&](double step) {
          return drift.tensor(probe + step * Vector::Unit(dim, j), order - 1, order - 1);
        });
      }
      for (int of_jet = order; of_jet <= 3; ++of_jet) {
        const Matrix error = drift.tensor(probe, order, of_jet) - expected;
        EXPECT_TRUE(is_within(error.norm(), 1e-10 * (1 + expected.norm())))
            << "order " << order << " of " << of_jet;
      }
    }
  }
}

TEST(Drift, AdjointsMatchDifferencesAndAccumulate) {
  for (const ModelOptions& options : all_drifts()) {
    RandomDrift drift(options);
    for (const JetShape& shape :
         {JetShape::values(5), JetShape::derivatives(dim, 0), JetShape::derivatives(dim, 1),
          JetShape::derivatives(dim, 2), JetShape::derivatives(dim, 3)}) {
      SCOPED_TRACE(fmt::format("order {}, {} points", shape.order(), shape.points()));
      const Batch<double> state(dim, shape.points());
      const Batch<double> state_bar(dim, shape.points());
      const Batch<double> jet(dim, shape.columns());
      const Batch<double> jet_bar(dim, shape.columns());
      drift.samples.fill<double>(state);
      drift.samples.fill<double>(jet_bar);
      set_lane(state.column(0), 1, probe);

      const auto kernel = drift.model.drift->kernel(drift.working, shape);
      const Loss twice = [&] {
        drift.working.load(drift.model.parameters.values());
        fill(jet, 0);
        for (int n = 0; n < 2; ++n) kernel->forward({state}, jet);
        return sum(dot<double>(jet, jet_bar));
      };
      twice();
      for (int n = 0; n < 2; ++n) kernel->backward(jet_bar, state_bar);
      Numbers gradient(drift.model.parameters.size());
      drift.working.flush_gradient(gradient);
      EXPECT_TRUE(is_gradient(state_bar, state, 1, twice));
      EXPECT_TRUE(is_gradient(gradient, drift.model.parameters, twice));
    }
  }
}

// The formulas of docs/method.md, on what a user is given.
TEST(Drift, DescribesTheSameFunctionInTheUsersUnits) {
  RandomDrift drift(model_options(dim, "neural"));
  const auto array = [arrays = drift.model.describe()](const std::string& name) {
    const auto found = std::find_if(arrays.begin(), arrays.end(),
                                    [&](const NamedArray& a) { return a.name == "drift." + name; });
    const NamedArray& a = arrays.at(found - arrays.begin());
    return Matrix(as_vector(a.values).reshaped<Eigen::RowMajor>(a.shape[0], Eigen::AutoSize));
  };
  const Units& units = drift.model.units;
  const Matrix scale = as_vector(units.states.scale);
  const Matrix x = as_vector(units.states.center) + scale.cwiseProduct(probe);
  const Matrix hidden = (times(array("layer1.weight"), x) + array("layer1.bias")).array().tanh();
  const Matrix outside = x - x.cwiseMax(array("wall.low")).cwiseMin(array("wall.high"));
  const Matrix f = times(array("matrix"), x) + array("offset") +
                   times(array("layer2.weight"), hidden) + array("layer2.bias") -
                   Matrix(array("wall.stiffness").array() * outside.array().cube());
  EXPECT_EQ((outside.array() != 0).count(), 2);
  EXPECT_TRUE(is_close(drift.tensor(probe, 0, 0), units.time * f.cwiseQuotient(scale), 1e-13));
}

TEST(Drift, PenaltyIsAGaussianPriorOnTheWeightsAlone) {
  for (const ModelOptions& options : all_drifts()) {
    RandomDrift drift(options);
    Parameters& parameters = drift.model.parameters;
    double expected = 0;
    for (const auto& [name, slot, learned] : parameters.blocks()) {
      if (!name.ends_with(".weight") && name != "drift.terms") continue;
      expected += *options.drift.weight_precision * static_cast<double>(slot.cols) *
                  as_matrix(parameters[slot]).squaredNorm() / 2;
    }
    Numbers gradient(parameters.size());
    Numbers unused(parameters.size());
    EXPECT_TRUE(is_close(drift.model.drift->penalty(parameters, gradient), expected, 1e-14));
    EXPECT_TRUE(is_gradient(gradient, parameters,
                            [&] { return drift.model.drift->penalty(parameters, unused); }));
  }
}

}  // namespace
}  // namespace hsde
