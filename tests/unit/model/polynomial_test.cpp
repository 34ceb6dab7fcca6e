#include <map>

#include "support/samples.hpp"

namespace hsde {
namespace {

constexpr Index modes = 3;

/// A quadratic drift that starts from random operators in awkward units.
struct Galerkin {
  explicit Galerkin(bool energy_preserving)
      : options(with(energy_preserving)),
        start(starting_point(options, awkward_moments(modes), 0)),
        model(spec_of(options), start.units) {
    options.drift.offset = to_numbers(constant);
    options.drift.matrix = to_rows(linear);
    start.quadratic.assign(quadratic.data(), quadratic.data() + quadratic.size());
    model.start(options, start);
  }

  static ModelOptions with(bool energy_preserving) {
    ModelOptions options = model_options(modes, "polynomial");
    options.drift.energy_preserving = energy_preserving;
    return options;
  }

  /// What the kernel computes, in the user's units.
  [[nodiscard]] Vector drift(const Vector& x) const {
    const Standardization& units = model.units.states;
    const Batch<double> state(modes);
    const Batch<double> jet(modes);
    for (Index k = 0; k < modes; ++k) state(k) = units.to_internal(k, x(k));
    ModelKernels<double> kernels(model);
    kernels.drift(JetShape::values(1))->forward({state}, jet);
    return lane_of(jet, 0).cwiseProduct(as_vector(units.scale)) / model.units.time;
  }

  /// What the user is given.
  [[nodiscard]] Vector described(const Vector& x) const {
    std::map<std::string, Matrix> arrays;
    for (const NamedArray& a : model.describe()) {
      arrays[a.name] = as_vector(a.values).reshaped<Eigen::RowMajor>(a.shape[0], Eigen::AutoSize);
    }
    const Matrix& powers = arrays["drift.powers"];
    const Vector monomials = Vector::NullaryExpr(powers.rows(), [&](Index term) {
      return x.array().pow(powers.row(term).transpose().array()).prod();
    });
    return arrays["drift.offset"] + times(arrays["drift.matrix"], x) +
           times(arrays["drift.terms"], monomials);
  }

  Samples samples;
  Vector constant = samples.matrix(modes, 1);
  Matrix linear = samples.matrix(modes, modes);
  Matrix quadratic = samples.matrix(modes, modes* modes);
  ModelOptions options;
  StartingPoint start;
  Model model;
};

TEST(PolynomialDrift, StartsAtTheGivenOperators) {
  Galerkin galerkin(false);
  for (int n = 0; n < 5; ++n) {
    const Matrix x = 4 * galerkin.samples.matrix(modes, 1);
    const Matrix outer = times(x, x.transpose()).reshaped(modes * modes, 1);
    const Matrix expected =
        galerkin.constant + times(galerkin.linear, x) + times(galerkin.quadratic, outer);
    EXPECT_TRUE(is_close(galerkin.drift(x), expected, 1e-9));
    EXPECT_TRUE(is_close(galerkin.described(x), expected, 1e-9));
  }
}

TEST(PolynomialDrift, QuadraticTermDoesNoWorkIfItPreservesEnergy) {
  for (const bool preserving : {true, false}) {
    Galerkin galerkin(preserving);
    galerkin.samples.disturb(galerkin.model.parameters, 0.5);
    for (int n = 0; n < 5; ++n) {
      const Vector x = 4 * galerkin.samples.matrix(modes, 1);
      const Vector term =
          galerkin.drift(x) + galerkin.drift(-x) - 2 * galerkin.drift(Vector::Zero(modes));
      EXPECT_EQ(std::abs(x.dot(term)) < 1e-9 * x.norm() * term.norm(), preserving);
      EXPECT_TRUE(is_close(galerkin.described(x), galerkin.drift(x), 1e-9));
    }
  }
}

}  // namespace
}  // namespace hsde
