#include "helmholtz/path_cost.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

/// A random model whose diffusion depends on the state, and a random marginal.
struct VaryingScene {
  VaryingScene(int states, const PathSettings& settings)
      : model(spec_of(model_options(states, "mlp", "neural")), awkward_units(states, 1)),
        kernels(model),
        q(states) {
    samples.disturb(model.parameters, 0.4);
    samples.fill(q);
    kernels.refresh();
    cost = make_path_cost(kernels, settings);
    cost->prepare({&q, &draws});
  }

  /// `apply(state, out)`, in lane 0.
  template <class Apply>
  Vector at(const Vector& x, Apply apply) const {
    const Batch<double> state(x.size());
    const Batch<double> out(x.size());
    set_lanes(state, x);
    apply(state, out);
    return lane_of(out, 0);
  }
  Vector prior_drift(const Vector& x) {
    return at(x,
              [&](auto& in, auto& out) { kernels.drift(JetShape::values(1))->forward({in}, out); });
  }
  [[nodiscard]] Vector posterior_drift(const Vector& x) const {
    return at(x, [&](auto& in, auto& out) { cost->posterior_drift(in, out); });
  }
  Vector diffusion(const Vector& x) {
    const auto logs = [&](auto& in, auto& out) { assign(out, kernels.diffusion.log_scales(in)); };
    return at(x, logs).array().exp();
  }
  /// Of q at `x`, a short `time` from now.
  [[nodiscard]] double density(const Vector& x, double time = 0) const {
    const Matrix covariance = lane_of(q.covariance, 0) + time * lane_of(q.covariance_rate, 0);
    const Matrix whiten = lower_inverse(covariance_root(covariance));
    const Matrix z = times(whiten, x - lane_of(q.mean, 0) - time * lane_of(q.mean_rate, 0));
    return whiten.diagonal().prod() * std::exp(-z.squaredNorm() / 2);
  }

  Samples samples;
  Model model;
  ModelKernels<double> kernels;
  Marginal<double> q;
  Draws<double> draws{11, 5};
  std::unique_ptr<PathCost<double>> cost;
};

double slope_of(const std::function<double(double)>& of) {
  return derivative([&](double step) { return Matrix::Constant(1, 1, of(step)); }, 2e-3)(0);
}

// dq/dt + sum_k d/dx_k (b_k q - d/dx_k (G_kk^2 q) / 2) = 0, all by differences.
TEST(VaryingNoise, PosteriorDriftSolvesTheFokkerPlanckEquation) {
  for (const int states : {2, 3}) {
    for (int degree = 0; degree <= 3; ++degree) {
      VaryingScene scene(states, {degree, Gauge::sqrt, 3});
      const Vector x = lane_of(scene.q.mean, 0) + scene.samples.matrix(states, 1);
      Vector terms(states + 1);
      terms(states) = slope_of([&](double time) { return scene.density(x, time); });
      for (Index k = 0; k < states; ++k) {
        terms(k) = slope_of([&](double step) {
          const Vector y = x + step * Vector::Unit(states, k);
          const double spreading = slope_of([&](double further) {
            const Vector z = y + further * Vector::Unit(states, k);
            return std::pow(scene.diffusion(z)(k), 2) * scene.density(z);
          });
          return scene.posterior_drift(y)(k) * scene.density(y) - spreading / 2;
        });
      }
      EXPECT_TRUE(is_within(std::abs(terms.sum()) / terms.norm(), 1e-6)) << states << degree;
    }
  }
}

TEST(VaryingNoise, CostIsGirsanovsForThePosteriorDrift) {
  for (const int states : {2, 3}) {
    const StateRule rule = StateRule::quadrature(states, 12);
    VaryingScene scene(states, {1, Gauge::sqrt, 1, StateRule::random(1), rule});
    const Batch<double> z(states, rule.size());
    rule.fill_points<double>(z, 0, scene.draws, Purpose::scoring, Batch<double>(states));
    const Matrix offsets = times(covariance_root(lane_of(scene.q.covariance, 0)), lane_of(z, 0));
    double expected = 0;
    for (Index point = 0; point < rule.size(); ++point) {
      const Vector x = lane_of(scene.q.mean, 0) + offsets.col(point);
      const Vector residual = scene.prior_drift(x) - scene.posterior_drift(x);
      expected += rule.weight(point) * residual.cwiseQuotient(scene.diffusion(x)).squaredNorm() / 2;
    }
    EXPECT_TRUE(is_close(scene.cost->cost(1, nullptr)[0], expected, 1e-5));
  }
}

}  // namespace
}  // namespace hsde
