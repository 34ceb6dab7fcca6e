#include "simulate/synthetic/synthetic.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <random>

#include "model/heun.hpp"
#include "unit/data/refusal.hpp"

namespace hsde {
namespace {

using Vector = std::vector<double>;

SyntheticOptions options_of(const std::string& system) {
  SyntheticOptions options;
  options.system = system;
  return options;
}

SyntheticTrials generate_all(const SyntheticOptions& options) {
  const SyntheticData data(options);
  return data.generate({0, *data.options().trials});
}

/// Tests mean, variance and kurtosis, each to four standard errors.
void expect_standard_normal(const Vector& draws) {
  const auto n = static_cast<double>(draws.size());
  std::array<double, 3> moment{};
  for (const double x : draws) {
    moment[0] += x / n;
    moment[1] += x * x / n;
    moment[2] += x * x * x * x / n;
  }
  EXPECT_NEAR(moment[0], 0, 4 * std::sqrt(1 / n));
  EXPECT_NEAR(moment[1], 1, 4 * std::sqrt(2 / n));
  EXPECT_NEAR(moment[2], 3, 4 * std::sqrt(96 / n));
}

/// Over short steps of one path, (dx - f dt) / (g sqrt(dt)) is standard normal and unrelated to f.
/// `state_of(k, y)` undoes the read-out, and `drift(k, x)` is the system's equation.
void expect_sde(const std::string& system, double duration, double diffusion,
                const std::function<double(Index, double)>& state_of,
                const std::function<double(Index, const double*)>& drift) {
  constexpr Index steps = 100'000;
  SyntheticOptions options = options_of(system);
  options.trials = 1;
  options.observations = steps + 1;
  options.duration = duration;
  const SyntheticTrials data = generate_all(options);
  const Index size = std::ssize(data.series.channels);
  Vector x = data.truth;
  for (Index i = 0; i < std::ssize(x); ++i) x[i] = state_of(i % size, x[i]);

  const double dt = duration / steps;
  for (Index k = 0; k < size; ++k) {
    Vector residuals;
    double overlap = 0;
    double norm = 0;
    for (Index step = 0; step < steps; ++step) {
      const double* now = &x[step * size];
      const double f = drift(k, now);
      residuals.push_back((now[size + k] - now[k] - f * dt) / (diffusion * std::sqrt(dt)));
      overlap += f * residuals.back();
      norm += f * f;
    }
    expect_standard_normal(residuals);
    EXPECT_LT(std::abs(overlap) / std::sqrt(norm), 4) << "state " << k;
  }
}

TEST(Synthetic, LorenzObeysItsEquation) {
  expect_sde(
      "lorenz", 20, 5,
      [](Index k, double y) {
        return std::array{8.374 * y, 9.616 * y, 9.632 * y + 24.2}[k];
      },
      [](Index k, const double* x) {
        return std::array{10 * x[1] - 10 * x[0], 28 * x[0] - x[1] - x[0] * x[2],
                          x[0] * x[1] - 8 * x[2] / 3}[k];
      });
}

TEST(Synthetic, Lorenz96ObeysItsEquation) {
  expect_sde(
      "lorenz96", 20, 1, [](Index, double y) { return y; },
      [](Index k, const double* x) {
        return (x[(k + 1) % 10] - x[(k + 8) % 10]) * x[(k + 9) % 10] - x[k] + 8;
      });
}

TEST(Synthetic, PredatorPreyObeysItsEquation) {
  expect_sde(
      "predator_prey", 100, 0.05, [](Index, double y) { return std::log(y); },
      [](Index k, const double* x) {
        const double u = std::exp(x[0]);
        const double v = std::exp(x[1]);
        const double eaten = 2 * u * v / (1 + u);
        return k == 0 ? (u * (1 - u / 4) - eaten) / u : (eaten - v) / v;
      });
}

TEST(Synthetic, PredatorPreyStaysPositiveAndKeepsCycling) {
  const SyntheticTrials data = generate_all(options_of("predator_prey"));
  EXPECT_GT(std::ranges::min(data.series.values), 0);
  for (Index trial = 0; trial < 4; ++trial) {
    Vector late_prey;
    for (Index row = 70; row <= 100; ++row)
      late_prey.push_back(data.truth[2 * (101 * trial + row)]);
    EXPECT_GT(std::ranges::max(late_prey) / std::ranges::min(late_prey), 5);
  }
}

TEST(Synthetic, OuSpiralHasExactTransitionsAtRandomTimes) {
  SyntheticOptions options = options_of("ou_spiral");
  options.trials = 5000;
  options.rotation = 2;
  const SyntheticTrials data = generate_all(options);
  const Vector& time = data.series.time;
  const Vector& x = data.truth;
  Vector first;
  Vector innovations;
  Vector noise;
  double mean_time = 0;
  for (std::size_t row = 0; row < time.size(); ++row) {
    mean_time += time[row] / static_cast<double>(time.size());
    noise.push_back((data.series.values[2 * row] - x[2 * row]) / 0.3);
    if (row % 10 == 0) {
      first.push_back(x[2 * row] / std::sqrt(2.5));
      continue;
    }
    const double dt = time[row] - time[row - 1];
    ASSERT_GT(dt, 0);
    const double c = std::exp(-0.2 * dt) * std::cos(2 * dt);
    const double s = std::exp(-0.2 * dt) * std::sin(2 * dt);
    const double sd = std::sqrt(2.5 * (1 - c * c - s * s));
    innovations.push_back((x[2 * row] - c * x[2 * row - 2] + s * x[2 * row - 1]) / sd);
    innovations.push_back((x[2 * row + 1] - s * x[2 * row - 2] - c * x[2 * row - 1]) / sd);
  }
  expect_standard_normal(first);
  expect_standard_normal(innovations);
  expect_standard_normal(noise);
  EXPECT_NEAR(mean_time, 2.5, 0.03);
}

/// dx = -x^2 dt from 1, so that x(t) = 1 / (1 + t).
TEST(Synthetic, HeunIsOfSecondOrder) {
  const auto error = [](double step) {
    std::array<double, 3> numbers{1, 0, 0};
    const auto [x, slope, shock] =
        std::array{View<double>::dense(&numbers[0], 1, 1), View<double>::dense(&numbers[1], 1, 1),
                   View<double>::dense(&numbers[2], 1, 1)};
    const auto decay = [](View<double> at, View<double> f) { f(0) = -at(0) * at(0); };
    for (auto n = std::llround(1 / step); n > 0; --n) {
      decay(x, slope);
      heun_step(x, slope, step, shock, 0.0, decay);
    }
    return x(0) - 0.5;
  };
  EXPECT_NEAR(error(1.0 / 64) / error(1.0 / 128), 4, 0.1);
}

TEST(Synthetic, ATrialDependsOnlyOnSeedAndNumber) {
  std::mt19937 random(5);
  for (const std::string& system : SyntheticData::systems()) {
    SCOPED_TRACE(system);
    SyntheticOptions options = options_of(system);
    options.trials = 7;
    options.random_times = true;
    const SyntheticTrials whole = generate_all(options);
    const auto cut = static_cast<Index>(1 + random() % 6);
    const SyntheticData data(options);
    Vector values = data.generate({0, cut}).series.values;
    const Series rest = data.generate({cut, 7}).series;
    values.insert(values.end(), rest.values.begin(), rest.values.end());
    EXPECT_EQ(values, whole.series.values);
    EXPECT_EQ(rest.trials[rest.trial[0]], std::to_string(cut));
    EXPECT_TRUE(data.generate({cut, cut}).truth.empty());

    options.noise = 0;
    EXPECT_EQ(generate_all(options).series.values, whole.truth);
    options.seed = 1;
    EXPECT_NE(generate_all(options).truth, whole.truth);
  }
}

TEST(Synthetic, LorenzDefaultsToTheBenchmark) {
  const SyntheticData data(options_of("lorenz"));
  EXPECT_EQ(data.options().trials, 1024);
  EXPECT_EQ(data.options().noise, 0.3);
  EXPECT_EQ(data.channels(), (std::vector<std::string>{"y1", "y2", "y3"}));
  const Vector time = data.generate({0, 1}).series.time;
  ASSERT_EQ(time.size(), 21U);
  for (int i = 0; i <= 20; ++i) EXPECT_EQ(time[i], 0.25 * i);
}

TEST(Synthetic, RefusesBadOptionsByName) {
  const auto refused = [](const char* system, auto member, auto value, const char* message) {
    SyntheticOptions options = options_of(system);
    options.*member = value;
    return refuses([&] { return SyntheticData(options); }, {message});
  };
  using Options = SyntheticOptions;
  EXPECT_TRUE(refused("lorentz", &Options::seed, 0, "Did you mean \"lorenz\""));
  EXPECT_TRUE(refused("lorenz", &Options::trials, 0, "trials"));
  EXPECT_TRUE(refused("lorenz", &Options::trials, Index{1} << 62, "trials"));
  EXPECT_TRUE(refused("lorenz", &Options::observations, Index{1} << 62, "observations"));
  EXPECT_TRUE(refused("lorenz", &Options::duration, 0, "duration"));
  EXPECT_TRUE(refused("lorenz", &Options::duration, 1e15, "duration"));
  EXPECT_TRUE(refused("lorenz", &Options::noise, NAN, "noise"));
  EXPECT_TRUE(refused("lorenz", &Options::dimension, 4, "always 3"));
  EXPECT_TRUE(refused("lorenz", &Options::rotation, 1, "rotation"));
  EXPECT_TRUE(refused("lorenz96", &Options::dimension, 3, "from 4"));
}

}  // namespace
}  // namespace hsde
