#include "helmholtz/path_cost.hpp"

#include <fmt/format.h>

#include "data/refusal.hpp"
#include "helmholtz/cubic_drift.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

constexpr Index dim = 3;
constexpr std::array gauges{Gauge::sqrt, Gauge::symmetric};

std::string name_of(const PathSettings& settings) {
  return fmt::format("degree {}, gauge {}, Stein order {}, {} and {} points", settings.degree,
                     static_cast<int>(settings.gauge), settings.stein_order,
                     settings.coefficients.size(), settings.scoring.size());
}

/// A random model, and a random marginal in each lane. The drift may be "cubic" too.
struct Scene {
  Scene(const std::string& drift, const char* diffusion, const Units& units = awkward_units(dim, 1))
      : model(spec_of(model_options(dim, drift == "cubic" ? "linear" : drift, diffusion)), units),
        kernels(model),
        q(dim) {
    if (drift == "cubic") {
      const auto tensor = [&](int d) { return to_numbers(samples.matrix(power(dim, d + 1), 1)); };
      model.drift = std::make_unique<CubicDrift>(std::array{tensor(1), tensor(2), tensor(3)},
                                                 plain_units(dim, 1));
    }
    samples.disturb(model.parameters, 0.6);
    samples.fill(q);
    kernels.refresh();
    for (Index lane = 0; lane < lanes<double>; ++lane) draws.unit[lane] = lane;
  }

  std::unique_ptr<PathCost<double>> prepared(const PathSettings& settings) {
    auto cost = make_path_cost(kernels, settings);
    cost->prepare({&q, &draws});
    return cost;
  }
  double cost(const PathSettings& settings) { return prepared(settings)->cost(1, nullptr)[0]; }
  Matrix g() const { return lane_of(kernels.diffusion.whitened().basis, 0); }

  Matrix drift_at(const Matrix& x) {
    const Batch<double> state(dim);
    const Batch<double> out(dim);
    set_lanes(state, x);
    kernels.drift(JetShape::values(1))->forward({state}, out);
    return lane_of(out, 0);
  }

  Samples samples;
  Model model;
  ModelKernels<double> kernels;
  Marginal<double> q;
  Draws<double> draws{11, 5};
};

Matrix posterior_drift(PathCost<double>& cost, const Matrix& x) {
  const Batch<double> state(dim);
  const Batch<double> out(dim);
  set_lanes(state, x);
  cost.posterior_drift(state, out);
  return lane_of(out, 0);
}

/// Each degree and gauge, with each estimator and Stein order.
std::vector<PathSettings> all_settings() {
  std::vector<PathSettings> all;
  for (const Gauge gauge : gauges) {
    for (const StateRule& scoring : {StateRule::antithetic(1), StateRule::random(3),
                                     StateRule::sigma_points(dim), StateRule::quadrature(dim, 3)}) {
      all.push_back({0, gauge, 1, StateRule::mean(), scoring});
    }
    for (int degree = 1; degree <= 3; ++degree) {
      all.push_back({degree, gauge, 3, StateRule::mean(), StateRule::antithetic(5)});
      for (int stein = 0; stein <= degree; ++stein) {
        all.push_back({degree, gauge, stein, StateRule::random(1), StateRule::antithetic(1)});
        all.push_back({degree, gauge, stein, StateRule::random(3), StateRule::random(1)});
        all.push_back(
            {degree, gauge, stein, StateRule::quadrature(dim, 2), StateRule::turned_axes(dim)});
      }
    }
  }
  return all;
}

void expect_gradients(Scene& scene) {
  Marginal<double>& q = scene.q;
  Pack<double> weight = 0;
  weight.set(1, 0.7);
  for (const PathSettings& settings : all_settings()) {
    SCOPED_TRACE(name_of(settings));
    const auto cost = make_path_cost(scene.kernels, settings);
    const auto run = [&](Marginal<double>* q_bar) {
      scene.kernels.refresh();
      cost->prepare({&q, &scene.draws});
      return sum(cost->cost(weight, q_bar));
    };
    Marginal<double> q_bar(dim);
    Numbers gradient(scene.model.parameters.size());
    for (int n = 0; n < 2; ++n) {  // The first leaves its traces for the second to clear.
      run(&q_bar);
      std::fill(gradient.begin(), gradient.end(), 0);
      scene.kernels.flush_gradient(gradient);
    }
    const Loss loss = [&] { return run(nullptr); };
    EXPECT_TRUE(is_gradient(q_bar.mean, q.mean, 1, loss));
    EXPECT_TRUE(is_gradient(q_bar.mean_rate, q.mean_rate, 1, loss));
    EXPECT_TRUE(is_gradient(q_bar.covariance, q.covariance, 1, loss, true));
    EXPECT_TRUE(is_gradient(q_bar.covariance_rate, q.covariance_rate, 1, loss, true));
    EXPECT_TRUE(is_gradient(gradient, scene.model.parameters, loss));
  }
}

TEST(PathCostGradient, MatchesDifferences) {
  for (const char* diffusion : {"diagonal", "full", "neural"}) {
    Scene scene("mlp", diffusion);
    expect_gradients(scene);
  }
}

TEST(PathCostGradient, MatchesDifferencesWhereSAndGAreTheIdentity) {
  Scene scene("mlp", "full", plain_units(dim, 1));
  as_matrix(scene.model.parameters[scene.model.diffusion.slot()]).setZero();
  set_identity(scene.q.covariance);
  expect_gradients(scene);
}

TEST(PathCostGradient, MatchesDifferencesAtADoubleEigenvalue) {
  Scene scene("mlp", "diagonal", plain_units(dim, 1));
  as_matrix(scene.model.parameters[scene.model.diffusion.slot()]).setConstant(-0.3);
  set_lanes(scene.q.covariance, scene.samples.with_spectrum(Eigen::Vector3d(0.5, 0.5, 1.3)));
  expect_gradients(scene);
}

// So many states fill several tiles, and have their weights' gradients summed early.
TEST(DiagonalCost, IsTheGeneralOneAndMatchesDifferences) {
  constexpr int many = 35;
  ModelOptions options = model_options(many, "neural");
  options.drift.hidden = {33};
  Model model(spec_of(options), plain_units(many, 1));
  Samples samples;
  samples.disturb(model.parameters, 0.2);
  const Blocks diagonal(many, 1);
  ModelKernels<double> kernels(model, diagonal);
  Marginal<double> q(diagonal);
  for (const Lanes<double> part : {Lanes<double>(q.mean), Lanes<double>(q.mean_rate),
                                   q.covariance.diagonal(), q.covariance_rate.diagonal()})
    samples.fill<double>(part);
  for (Index k = 0; k < many; ++k) q.covariance(k, k) = 0.1 + abs(q.covariance(k, k));
  const Draws<double> draws{11, 5};
  Pack<double> weight = 0;
  weight.set(1, 0.7);
  const auto run = [&](PathIntegrand<double>& cost, Marginal<double>* q_bar) {
    kernels.refresh();
    cost.prepare({&q, &draws});
    return sum(cost.cost(weight, q_bar));
  };

  const auto fast = make_path_integrand(kernels, {}, diagonal);
  ASSERT_EQ(dynamic_cast<PathCost<double>*>(fast.get()), nullptr);
  const Loss loss = [&] { return run(*fast, nullptr); };
  EXPECT_TRUE(is_close(loss(), run(*make_path_cost(kernels, {}), nullptr), 1e-12));
  Marginal<double> q_bar(diagonal);
  Numbers gradient(model.parameters.size());
  for (int n = 0; n < 2; ++n) {
    run(*fast, &q_bar);
    std::ranges::fill(gradient, 0);
    kernels.flush_gradient(gradient);
  }
  EXPECT_TRUE(is_gradient(q_bar.mean, q.mean, 1, loss));
  EXPECT_TRUE(is_gradient(q_bar.mean_rate, q.mean_rate, 1, loss));
  EXPECT_TRUE(is_gradient(q_bar.covariance.diagonal(), q.covariance.diagonal(), 1, loss));
  EXPECT_TRUE(is_gradient(q_bar.covariance_rate.diagonal(), q.covariance_rate.diagonal(), 1, loss));
  EXPECT_TRUE(is_gradient(gradient, model.parameters, loss));
}

// Divided by q, with v = S^-1 (x - m) and b = f_q + h, the equation reads
// v . (m' - b) + div b + (S' - G G^T) : (v v^T - S^-1) / 2 = 0.
TEST(PathCost, PosteriorDriftSolvesTheFokkerPlanckEquation) {
  Scene scene("cubic", "full");
  const Matrix whiten = lower_inverse(cholesky(lane_of(scene.q.covariance, 0)).value());
  const Matrix precision = times(whiten.transpose(), whiten);
  const Matrix source =
      lane_of(scene.q.covariance_rate, 0) - times(scene.g(), scene.g().transpose());
  for (const PathSettings& settings : all_settings()) {
    const auto cost = scene.prepared(settings);
    const Matrix x = 2 * scene.samples.matrix(dim, 1);
    const Matrix v = times(precision, x - lane_of(scene.q.mean, 0));
    Vector terms(dim + 2);
    for (Index j = 0; j < dim; ++j) {  // The differences are exact for a cubic.
      terms(j) = derivative(
          [&](double step) { return posterior_drift(*cost, x + step * Vector::Unit(dim, j)); },
          0.1)(j);
    }
    terms(dim) = v.cwiseProduct(lane_of(scene.q.mean_rate, 0) - posterior_drift(*cost, x)).sum();
    terms(dim + 1) = source.cwiseProduct(times(v, v.transpose()) - precision).sum() / 2;
    EXPECT_TRUE(is_within(std::abs(terms.sum()) / terms.norm(), 1e-11)) << name_of(settings);
  }
}

TEST(StateRule, TurnedAxesHaveTheFourthMomentsOfAGaussianInTheMeanOverSites) {
  constexpr int sites = 20000;
  const StateRule rule = StateRule::turned_axes(dim);
  const Batch<double> z(dim, rule.size());
  const Batch<double> work(dim);
  Vector moments = Vector::Zero(3);
  for (Draws<double> draws; draws.step < sites; ++draws.step) {
    rule.fill_points<double>(z, 0, draws, Purpose::scoring, work);
    double variance = 0;
    for (Index j = 0; j < z.cols; ++j) {
      const double first = std::pow(z(0, j)[0], 2);
      const double last = std::pow(z(dim - 1, j)[0], 2);
      variance += rule.weight(j) * last;
      moments += rule.weight(j) / sites * Vector{{first * first, first * last, last * last}};
    }
    ASSERT_NEAR(variance, 1, 1e-12);
  }
  EXPECT_LT((moments - Vector{{3.0, 1.0, 3.0}}).lpNorm<Eigen::Infinity>(), 0.03);
}

TEST(PathCost, IsThatOfItsPosteriorDriftEvenWithNoisyCoefficients) {
  Scene scene("cubic", "full");
  const StateRule exact = StateRule::quadrature(dim, 4);
  const Batch<double> z(dim, exact.size());
  exact.fill_points<double>(z, 0, scene.draws, Purpose::scoring, Batch<double>(dim));
  const Matrix offsets = times(cholesky(lane_of(scene.q.covariance, 0)).value(), lane_of(z, 0));
  for (PathSettings settings : all_settings()) {
    settings.scoring = exact;
    const auto cost = scene.prepared(settings);
    double expected = 0;
    for (Index point = 0; point < exact.size(); ++point) {
      const Matrix x = lane_of(scene.q.mean, 0) + offsets.col(point);
      const Matrix residual = scene.drift_at(x) - posterior_drift(*cost, x);
      expected += exact.weight(point) * times(lower_inverse(scene.g()), residual).squaredNorm() / 2;
    }
    EXPECT_TRUE(is_close(cost->cost(1, nullptr)[0], expected, 1e-11)) << name_of(settings);
  }
}

TEST(PathCost, FallsWithTheDegreeAndIsLeastWithExactCoefficients) {
  Scene scene("cubic", "full");
  const StateRule exact = StateRule::quadrature(dim, 4);
  for (int repeat = 0; repeat < 10; ++repeat, ++scene.draws.step) {
    scene.samples.fill(scene.q);
    for (const Gauge gauge : gauges) {
      for (int degree = 1; degree <= 3; ++degree) {
        const double best = scene.cost({degree, gauge, 1, exact, exact});
        EXPECT_LT(best, scene.cost({degree - 1, gauge, 1, exact, exact}));
        EXPECT_LT(best, scene.cost({degree, gauge, 1, StateRule::random(2), exact}));
      }
    }
  }
}

// Against the exact cost of the same coefficients: it fails if the two share their draws.
TEST(PathCost, SampledStatesAreUnbiased) {
  Scene scene("cubic", "full");
  for (const auto* part : {&scene.q.mean, &scene.q.mean_rate, &scene.q.covariance_rate}) {
    set_lanes(*part, lane_of(*part, 0));
  }
  set_lanes(scene.q.covariance, 0.3 * lane_of(scene.q.covariance, 0));
  for (int degree = 0; degree <= 3; ++degree) {
    for (const StateRule& scoring : {StateRule::random(1), StateRule::antithetic(1)}) {
      PathSettings settings{degree, Gauge::sqrt, 1, StateRule::random(1), scoring};
      const auto sampled = make_path_cost(scene.kernels, settings);
      settings.scoring = StateRule::quadrature(dim, 4);
      const auto exact = make_path_cost(scene.kernels, settings);
      Vector ratios(8000);
      for (Index n = 0; n < ratios.size(); n += lanes<double>) {
        for (Index lane = 0; lane < lanes<double>; ++lane) scene.draws.unit[lane] = n + lane;
        sampled->prepare({&scene.q, &scene.draws});
        exact->prepare({&scene.q, &scene.draws});
        const Pack<double> ratio = sampled->cost(1, nullptr) / exact->cost(1, nullptr);
        for (Index lane = 0; lane < lanes<double>; ++lane) ratios(n + lane) = ratio[lane];
      }
      const double error =
          (ratios.array() - 1).matrix().norm() / static_cast<double>(ratios.size());
      EXPECT_LT(error, 0.03);
      EXPECT_NEAR(ratios.mean(), 1, 4 * error) << "degree " << degree;
    }
  }
}

// As two scales part, the gauge nears a limit like one over their ratio. Floats cap that at 54.
TEST(PathCost, UncorrectedSurvivesScalesFarApart) {
  const PathSettings settings{0, Gauge::sqrt, 1, StateRule::mean(), StateRule::sigma_points(dim)};
  Units units = plain_units(dim, 1);
  units.states.scale[1] = 1e3;
  const double near = Scene("linear", "full", units).cost(settings);
  units.states.scale[1] = 1e12;
  Scene far("linear", "full", units);
  EXPECT_TRUE(is_close(far.cost(settings), near, 2 / 1e3));

  ModelKernels<float> kernels(far.model);
  Marginal<float> q(dim);
  set_lanes(q.mean, lane_of(far.q.mean, 0));
  set_lanes(q.mean_rate, lane_of(far.q.mean_rate, 0));
  set_lanes(q.covariance, lane_of(far.q.covariance, 0));
  set_lanes(q.covariance_rate, lane_of(far.q.covariance_rate, 0));
  const Draws<float> draws;
  const auto single = make_path_cost(kernels, settings);
  single->prepare({&q, &draws});
  EXPECT_TRUE(is_close(single->cost(1, nullptr)[0], near, 2 / 54.0));
}

// With G = I, c = (|f(m) - m'|^2 + tr(P S P)) / 2. S' is made from a chosen P.
TEST(PathCost, HasAClosedFormForALinearDrift) {
  Scene scene("linear", "full");
  const Matrix g = scene.g();
  const Matrix whiten = lower_inverse(g);
  Matrix a(dim, dim);
  for (Index j = 0; j < dim; ++j) {
    a.col(j) = scene.drift_at(Vector::Unit(dim, j)) - scene.drift_at(Vector::Zero(dim));
  }
  const Matrix s = lane_of(scene.q.covariance, 0);
  const Matrix p = scene.samples.symmetric(dim);
  const Matrix flow = times(a + times(times(g, p), whiten), s);
  set_lanes(scene.q.covariance_rate, flow + flow.transpose() + times(g, g.transpose()));
  const Matrix miss = scene.drift_at(lane_of(scene.q.mean, 0)) - lane_of(scene.q.mean_rate, 0);
  const double expected = (times(whiten, miss).squaredNorm() +
                           times(times(p, whiten), cholesky(s).value()).squaredNorm()) /
                          2;

  CorrectionOptions options;
  for (options.degree = 0; options.degree <= 3; ++options.degree) {
    const double exact =
        options.degree > 0
            ? expected
            : scene.cost({0, Gauge::sqrt, 1, StateRule::mean(), StateRule::quadrature(dim, 2)});
    for (const PathSettings& settings :
         {PathSettings::for_training(spec_of(options), scene.model, false),
          PathSettings::for_reporting(spec_of(options), scene.model)}) {
      EXPECT_TRUE(is_close(scene.cost(settings), exact, 1e-12)) << name_of(settings);
    }
  }
}

TEST(StateRule, RefusesAQuadratureOfTooManyPoints) {
  EXPECT_TRUE(refuses([] { return StateRule::quadrature(40, 3); }, {"correction.nodes"}));
}

}  // namespace
}  // namespace hsde
