#include <map>

#include "hsde/error.hpp"
#include "model/drift/terms.hpp"
#include "model/forcing.hpp"
#include "support/pendulum.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

/// A drift of two states and two inputs, in awkward units.
struct ForcedDrift {
  explicit ForcedDrift(ModelOptions given)
      : options(std::move(given)),
        start(starting_point(options, awkward_moments(2, 2), 0)),
        model(spec_of(options), start.units) {
    const ModelSpec spec = spec_of(options);
    if (spec.polynomial() != nullptr)
      pin_terms(model, *spec.polynomial(), {"x", "x (10^6/ml)", "u", "v"});
    model.start(options, start);
  }

  /// In the user's units, as the kernel has it.
  [[nodiscard]] Vector at(const Vector& x, const Vector& u, double time = 0) const {
    const Units& units = model.units;
    const Batch<double> state(2);
    const Batch<double> inputs(2);
    const Batch<double> f(2);
    for (Index k = 0; k < 2; ++k) {
      state(k) = units.states.to_internal(k, x(k));
      inputs(k) = units.inputs.to_internal(k, u(k));
    }
    ModelKernels<double> kernels(model);
    kernels.drift(JetShape::values(1))->forward({state, time / units.time, inputs}, f);
    return Vector(lane_of(f, 0)).cwiseProduct(as_vector(units.states.scale)) / units.time;
  }

  [[nodiscard]] std::map<std::string, Matrix> described() const {
    std::map<std::string, Matrix> arrays;
    for (const auto& [name, shape, values] : model.describe()) {
      const Index rows = shape.empty() ? 1 : shape[0];
      arrays[name] = Eigen::Map<const Matrix>(values.data(), rows, std::ssize(values) / rows);
    }
    return arrays;
  }

  ModelOptions options;
  StartingPoint start;
  Model model;
};

Vector some_state() {
  return Eigen::Vector2d(31, -1.5);
}
Vector some_inputs() {
  return Eigen::Vector2d(0.4, 2.2);
}

TEST(Inputs, GivenMatricesAreInTheUsersUnits) {
  Samples samples;
  const Matrix a = samples.matrix(2, 2);
  const Matrix b = samples.matrix(2, 2);
  for (const char* kind : {"linear", "polynomial"}) {
    ModelOptions options = model_options(2, kind);
    options.drift.matrix = to_rows(a);
    options.drift.input_matrix = to_rows(b);
    options.drift.offset = {3, -4};
    EXPECT_TRUE(is_close(ForcedDrift(options).at(some_state(), some_inputs()),
                         times(a, some_state()) + times(b, some_inputs()) + Eigen::Vector2d(3, -4),
                         1e-12));
  }
}

TEST(Inputs, DescribedDriftsAreTheOnesThatAreEvaluated) {
  const Vector x = some_state();
  const Vector u = some_inputs();
  for (const std::string kind : {"neural", "polynomial"}) {
    ForcedDrift drift(model_options(2, kind));
    Samples().disturb(drift.model.parameters, 0.5);
    auto p = drift.described();
    Matrix f = times(p["drift.matrix"], x) + times(p["drift.input_matrix"], u) + p["drift.offset"];
    if (kind == "neural") {
      const Matrix hidden = times(p["drift.layer1.weight"], x) +
                            times(p["drift.layer1.input_weight"], u) + p["drift.layer1.bias"];
      f += times(p["drift.layer2.weight"], hidden.array().tanh()) + p["drift.layer2.bias"];
    }
    const Eigen::RowVector4d variables(x(0), x(1), u(0), u(1));
    for (Index term = 0; term < p["drift.terms"].cols(); ++term) {
      f += p["drift.terms"].col(term) *
           variables.array().pow(p["drift.powers"].row(term).array()).prod();
    }
    EXPECT_TRUE(is_close(drift.at(x, u), f, 1e-11)) << kind;
  }
}

TEST(Forcing, HoldsOrInterpolates) {
  Units units{0.5, {}, {}, {{1}, {2}}};
  InputTrack track{{9, 11, 12}, {1, 5, 3}, true};
  const Forcing forcing(&track, 10, units);
  const Batch<double> u(1);
  const auto at = [&](double gaps) {
    forcing.load(gaps, u);
    return units.inputs.to_user(0, u(0)[0]);
  };
  EXPECT_EQ((Numbers{at(0), at(1.99), at(2), at(4)}), (Numbers{1, 1, 5, 3}));
  track.held = false;
  EXPECT_EQ((Numbers{at(0), at(2), at(3), at(4)}), (Numbers{3, 5, 4, 3}));
  EXPECT_EQ(forcing.until_knot(0.5), 1.5);
  EXPECT_TRUE(is_close(forcing.until_knot(2 - 1e-12), 2, 1e-9));
  EXPECT_EQ(forcing.until_knot(4), HUGE_VAL);
}

TEST(Terms, AreFixedAndExcludedByName) {
  ModelOptions options = model_options(2, "polynomial");
  options.drift.fixed_terms = {"x (10^6/ml): u * x = -2.5", "x:1=+7", "x: x (10^6/ml)^2 = 1e-3"};
  options.drift.excluded_terms = {"x (10^6/ml)^2", "x: v"};
  const ForcedDrift drift(options);
  const Vector x = some_state();
  const Vector u = some_inputs();
  EXPECT_TRUE(
      is_close(drift.at(x, u), Eigen::Vector2d(7 + 1e-3 * x(1) * x(1), -2.5 * u(0) * x(0)), 1e-12));
  EXPECT_EQ(ForcedDrift(model_options(2, "polynomial")).model.parameters.learned_count() -
                drift.model.parameters.learned_count(),
            5);
  for (const char* bad : {"x: w = 1", "x: x", "u: x = 1", "x^3 = 1", "x = nan", "x = 1 2", ""}) {
    options.drift.fixed_terms = {bad};
    EXPECT_THROW(ForcedDrift{options}, Error) << bad;
  }
}

TEST(UserDrift, IsCalledInTheUsersUnits) {
  ModelOptions options = model_options(2, "user");
  options.drift.user = std::make_shared<Pendulum>();
  const ForcedDrift drift(options);
  Numbers f(2);
  Pendulum().value({to_numbers(some_state()), Numbers{2.5, 0, 1.3}, 0.8, to_numbers(some_inputs())},
                   f);
  EXPECT_TRUE(is_close(drift.at(some_state(), some_inputs(), 0.8), as_vector(f), 1e-12));
  EXPECT_EQ(drift.described().at("drift.gravity")(0), 2.5);
  EXPECT_FALSE(drift.model.parameters.learned(drift.model.parameters.slot("drift.length")));
}

TEST(UserDrift, GradientCheckNamesAWrongDerivative) {
  class Mistaken final : public Pendulum {
    void derivatives(const Point& at, std::span<double> by_state,
                     std::span<double> by_parameter) const noexcept override {
      Pendulum::derivatives(at, by_state, by_parameter);
      by_parameter[4] *= 1.001;
    }
  };
  EXPECT_TRUE(check_gradient(Pendulum(), {31, -1.5}, 0.8, {0.4, 2.2}).passed);
  const GradientCheck check = check_gradient(Mistaken(), {31, -1.5}, 0.8, {0.4, 2.2});
  EXPECT_FALSE(check.passed);
  EXPECT_TRUE(check.worst.starts_with("d f[1] / d friction")) << check.worst;
  EXPECT_THROW(static_cast<void>(check_gradient(Pendulum(), {31, -1.5})), Error);
}

}  // namespace
}  // namespace hsde
