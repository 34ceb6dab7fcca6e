#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "analysis/rolling.hpp"
#include "analysis/scoring_rules.hpp"
#include "simulate/forecast_paths.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

double normal_cdf(double z) {
  return std::erfc(-z / std::numbers::sqrt2) / 2;
}

/// The definition: the integral of (F(x) - [x > y])^2, by the midpoint rule on each side of y.
double integrated_crps(double mean, double sd, double y) {
  constexpr int points = 20'000;
  const double dx = (std::abs(y - mean) + 9 * sd) / points;
  double total = 0;
  for (int n = 0; n < points; ++n) {
    total += std::pow(normal_cdf((y - (n + 0.5) * dx - mean) / sd), 2) +
             std::pow(1 - normal_cdf((y + (n + 0.5) * dx - mean) / sd), 2);
  }
  return total * dx;
}

/// [count, 1] standard normal paths, in antithetic pairs.
Matrix antithetic_paths(Samples& samples, Index count) {
  Matrix paths(count, 1);
  for (Index n = 0; n < count; n += 2) {
    const double radius = std::sqrt(-2 * std::log((1 + samples.number()) / 2));
    paths(n) = radius * std::cos(std::numbers::pi * samples.number());
    if (n + 1 < count) paths(n + 1) = -paths(n);
  }
  return paths;
}

/// Over every path that is finite, and every two of them that are not partners.
double crps_by_pairs(const Matrix& paths, Index d, double y) {
  Numbers errors, distances;
  for (Index i = 0; i < paths.rows(); ++i) {
    if (!paths.row(i).allFinite()) continue;
    errors.push_back(std::abs(paths(i, d) - y));
    for (Index j = 0; j < i / 2 * 2; ++j) {
      if (paths.row(j).allFinite()) distances.push_back(std::abs(paths(i, d) - paths(j, d)));
    }
  }
  return as_vector(errors).mean() - as_vector(distances).mean() / 2;
}

TEST(ScoringRules, TheGaussianCrpsIsItsIntegral) {
  Samples samples;
  for (int n = 0; n < 20; ++n) {
    const double mean = 10 * samples.number();
    const double sd = std::exp(3 * samples.number());
    const double y = mean + 6 * sd * samples.number();
    const Prediction prediction = judge_gaussian(mean, sd, y);
    EXPECT_EQ(prediction.mean, mean);
    EXPECT_TRUE(is_close(prediction.crps, integrated_crps(mean, sd, y), 1e-6));
  }
}

TEST(ScoringRules, TheGaussianBandHoldsNineTenths) {
  for (const double z : {-3.0, -1.6449, -1.6448, 0.0, 1.6448, 1.6449, 3.0}) {
    EXPECT_EQ(judge_gaussian(2, 3, 2 + 3 * z).covers, std::abs(normal_cdf(z) - 0.5) < 0.45) << z;
  }
}

TEST(ScoringRules, TheCrpsOfAntitheticPathsHasNoBias) {
  Samples samples;
  for (const Index count : {4, 5, 16}) {
    for (const double y : {0.0, 1.3}) {
      Vector scores(40'000);
      for (double& score : scores) {
        const Matrix paths = antithetic_paths(samples, count);
        score = judge_paths(paths, paths, 0, y).crps;
      }
      const double se = (scores.array() - scores.mean()).matrix().norm() / scores.size();
      EXPECT_NEAR(scores.mean(), integrated_crps(0, 1, y), 4 * se) << count << " paths";
      EXPECT_LT(4 * se, 0.1 / static_cast<double>(count));
    }
  }
}

TEST(ScoringRules, APathThatDivergedInAnyChannelIsLeftOut) {
  Samples samples;
  for (Index count = 7; count < 40; ++count) {
    Matrix paths = samples.matrix(count, 2);
    for (Index n = 3; n < count; ++n) {
      if (samples.number() > 0.4) paths(n, n % 3 % 2) = n % 2 == 0 ? NAN : HUGE_VAL;
    }
    const double y = samples.number();
    const auto is_sound = paths.array().isFinite().rowwise().all();
    const Prediction prediction = judge_paths(paths, finite_rows(paths), 1, y);
    EXPECT_NEAR(prediction.crps, crps_by_pairs(paths, 1, y), 1e-12);
    EXPECT_NEAR(prediction.mean, is_sound.select(paths.col(1), 0).sum() / is_sound.count(), 1e-12);
  }
}

TEST(ScoringRules, IfAllPathsDivergedThereIsNoScore) {
  const Matrix paths = Matrix::Constant(4, 1, NAN);
  const Prediction prediction = judge_paths(paths, finite_rows(paths), 0, 0);
  EXPECT_TRUE(std::isnan(prediction.mean));
  EXPECT_TRUE(std::isnan(prediction.crps));
  EXPECT_FALSE(prediction.covers);
}

TEST(Quantiles, LieBetweenTheOrderStatistics) {
  const Numbers sorted{1, 2, 4};
  for (const auto& [level, expected] :
       {std::pair{0.0, 1.0}, {0.25, 1}, {0.5, 2}, {0.625, 3}, {0.75, 4}, {1, 4}}) {
    EXPECT_EQ(quantile(sorted, level), expected) << level;
  }
  EXPECT_EQ(quantile(Numbers{7}, 0.05), 7);
  EXPECT_TRUE(std::isnan(quantile({}, 0.5)));
}

TEST(Quantiles, OfFewDrawsCoverNineTenthsOfNewOnes) {
  constexpr int repeats = 20'000;
  Samples samples;
  for (const Index count : {19, 32}) {
    double covered = 0;
    for (int n = 0; n < repeats; ++n) {
      const Matrix paths = samples.matrix(count, 1);
      covered += judge_paths(paths, paths, 0, samples.number()).covers ? 1 : 0;
    }
    EXPECT_NEAR(covered / repeats, 0.9, 4 * std::sqrt(0.09 / repeats));
  }
}

using Pairs = std::vector<std::pair<Index, Index>>;

/// From each trial's numbers of fitted and held-out rows.
std::vector<Trial> trials_with(const Pairs& sizes) {
  std::vector<Trial> trials;
  Index first = 0;
  for (const auto& [fitted, held_out] : sizes) {
    trials.push_back({"t", {first, first + fitted}, {first + fitted, first + fitted + held_out}});
    first += fitted + held_out;
  }
  return trials;
}

Pairs origins_of(const RollingPlan& plan) {
  Pairs origins;
  for (const auto& [trial, row] : plan.origins) origins.emplace_back(trial, row);
  return origins;
}

TEST(RollingPlans, StartBeforeEachHeldOutRowThatHasARowBeforeIt) {
  const auto trials = trials_with({{5, 3}, {4, 0}, {0, 3}, {0, 1}});
  const RollingPlan plan = plan_rolling(trials, {}, {});
  EXPECT_EQ(origins_of(plan), (Pairs{{0, 4}, {0, 5}, {0, 6}, {2, 0}, {2, 1}}));
  EXPECT_EQ(plan.leads, 3);
  EXPECT_EQ(plan_rolling(trials, {}, 2).leads, 2);
  EXPECT_EQ(plan_rolling(trials, {}, 50).leads, 3);
  EXPECT_EQ(plan_rolling(trials_with({{5, 30}}), {}, {}).leads, 10);
  EXPECT_TRUE(plan_rolling(trials_with({{4, 0}, {0, 1}}), {}, {}).origins.empty());
}

TEST(RollingPlans, TakeEachOriginThatIsAskedForOnce) {
  const RollingPlan plan =
      plan_rolling(trials_with({{4, 8}, {0, 6}}), {"10", "1:8:3", "7:8", "99"}, {});
  EXPECT_EQ(origins_of(plan), (Pairs{{0, 4}, {0, 7}, {0, 8}, {0, 10}, {1, 1}, {1, 4}}));
  EXPECT_EQ(plan.leads, 7);
  EXPECT_EQ(plan_rolling(trials_with({{1, 500}}), {"0:999"}, {}).origins.size(), 500);
}

TEST(RollingPlans, SpreadManyOriginsOverTheTrialsAndOverTheirRows) {
  for (const Index count : {17, 64, 128, 256}) {
    const Pairs origins = origins_of(plan_rolling(trials_with(Pairs(count, {3, 8})), {}, {}));
    ASSERT_EQ(origins.size(), 128);
    EXPECT_EQ(std::ranges::adjacent_find(origins, std::greater_equal{}), origins.end());
    std::set<Index> trials;
    for (const auto& origin : origins) trials.insert(origin.first);
    EXPECT_EQ(std::ssize(trials), std::min<Index>(count, 128));
    for (Index row = 2; row < 10; ++row) {
      EXPECT_NEAR(std::ranges::count(origins, row, &Pairs::value_type::second), 16, 4) << count;
    }
  }
}

TEST(RollingPlans, RefuseWhatNamesNoForecast) {
  const auto trials = trials_with({{4, 8}});
  for (const char* word :
       {"", "x", "5x", "5:", ":5", "-1:5", "6:5", "4:8:0", "4:8:1:1", "5.0", "2", "11"}) {
    EXPECT_THROW(static_cast<void>(plan_rolling(trials, {word}, {})), Error) << word;
  }
  EXPECT_THROW(static_cast<void>(plan_rolling(trials, {}, 0)), Error);
}

TEST(Baselines, TheMeanForgetsAndPersistenceSpreadsAsARandomWalk) {
  const Vector center{{1, -2}};
  const Vector variance{{4, 9}};
  Baseline mean("mean", center, 0.0, variance);
  Baseline persistence("persistence", center, 1.0, variance);
  persistence.set_gap(0.5);
  for (Baseline* baseline : {&mean, &persistence}) baseline->start(Vector{{5, NAN}});
  for (const auto& [lead, gaps] : {std::pair{0.0, 1}, {0.7, 1}, {0.8, 2}, {4.5, 9}}) {
    for (Baseline* baseline : {&mean, &persistence}) baseline->advance_to(lead);
    EXPECT_EQ(mean.mean(0), 1);
    EXPECT_EQ(mean.sd(1), 3);
    EXPECT_EQ(persistence.mean(0), 5);
    EXPECT_EQ(persistence.mean(1), -2);
    EXPECT_DOUBLE_EQ(persistence.sd(0), 2 * std::sqrt(gaps));
  }
}

TEST(Baselines, AnAutoregressionSumsThePowersOfItsMatrixFromEachStart) {
  Samples samples;
  const Vector center = samples.matrix(3, 1);
  const Matrix matrix = 0.8 * samples.matrix(3, 3);
  const Matrix noise = samples.covariance(3);
  Baseline baseline("linear", center, matrix, noise);
  for (const Numbers& leads : {Numbers{1, 2, 2, 5}, {3, 9}, {1, 7, 12}}) {
    const Vector last = samples.matrix(3, 1);
    baseline.start(last);
    for (const double lead : leads) {
      baseline.advance_to(lead);
      Matrix power = Matrix::Identity(3, 3);
      Matrix covariance = Matrix::Zero(3, 3);
      for (int step = 0; step < lead; ++step, power = times(matrix, power)) {
        covariance += times(times(power, noise), power.transpose());
      }
      for (Index d = 0; d < 3; ++d) {
        EXPECT_NEAR(baseline.mean(d), center(d) + times(power, last - center)(d), 1e-12);
        EXPECT_NEAR(baseline.sd(d), std::sqrt(covariance(d, d)), 1e-12);
      }
    }
  }
}

}  // namespace
}  // namespace hsde
