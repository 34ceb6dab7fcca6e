#include <fmt/format.h>

#include <limits>
#include <numbers>

#include "objective/allocations.hpp"
#include "objective/posterior_table.hpp"
#include "support/problem.hpp"

namespace hsde {
namespace {

const TimeRule random_times = TimeRule::stratified(2);
const Pass some_pass{{}, &random_times, 3, 7};

/// With graded times.
std::unique_ptr<Objective> objective_of(const ToyProblem& problem, const Part& part,
                                        Precision precision = Precision::double_precision) {
  auto objective = make_objective(
      problem.model, *problem.posterior, part.partition,
      PathSettings::for_training(spec_of(problem.options.correction), problem.model, false),
      precision);
  const Range all{0, std::ssize(part.partition.mesh.segments)};
  objective->grade_times(part.points, std::span(&all, 1));
  return objective;
}

void expect_same(const Evaluation& actual, const Evaluation& expected, double tolerance) {
  EXPECT_TRUE(is_close(actual.loss, expected.loss, tolerance));
  EXPECT_TRUE(is_close(actual.shared, expected.shared, tolerance));
  EXPECT_TRUE(is_close(actual.points, expected.points, tolerance));
}

void accumulate(Evaluation& total, const Evaluation& part, Index offset) {
  total.loss += part.loss;
  total.shared.resize(part.shared.size());
  total.points.resize(std::max(total.points.size(), offset + part.points.size()));
  for (std::size_t i = 0; i < part.shared.size(); ++i) total.shared[i] += part.shared[i];
  for (std::size_t i = 0; i < part.points.size(); ++i) total.points[offset + i] += part.points[i];
}

/// More trials than lanes.
NumberRows many_trials() {
  NumberRows trials;
  for (int n = 0; n < 4; ++n) {
    for (const Numbers& trial : ragged_trials()) trials.push_back(trial);
  }
  return trials;
}

/// A family of posteriors, and the degree of the correction.
class Objectives : public ::testing::TestWithParam<std::tuple<const char*, int>> {
 protected:
  Objectives() : problem(options(), many_trials()) { problem.disturb(); }

  static Options options() {
    Options options = problem_options(std::get<0>(GetParam()), "neural", 3);
    options.correction.degree = std::get<1>(GetParam());
    options.model.diffusion.kind = "full";
    return options;
  }

  ToyProblem problem;
  Part& whole = problem.whole;
};

TEST_P(Objectives, SharesAddUpToTheWhole) {
  const Evaluation expected = evaluate(*objective_of(problem, whole), problem, whole, some_pass);
  const Parameters disturbed = problem.model.parameters;
  for (const Index count : {2, 3, 50}) {  // The last leaves some shares empty.
    Evaluation total;
    for (Index index = 0; index < count; ++index) {
      Part part = problem.part(index, count);
      problem.model.parameters = disturbed;
      std::copy_n(whole.points.begin() + part.offset, part.points.size(), part.points.begin());
      accumulate(total, evaluate(*objective_of(problem, part), problem, part, some_pass),
                 part.offset);
    }
    expect_same(total, expected, 1e-12);
  }
}

TEST_P(Objectives, RunsAddUpToTheWholeInAnyOrder) {
  const auto objective = objective_of(problem, whole);
  const Index count = std::ssize(whole.partition.mesh.segments);
  Evaluation total;
  for (const auto& runs : {std::vector<Range>{{11, count}, {0, 2}, {5, 5}, {6, 7}},
                           std::vector<Range>{{7, 11}, {2, 6}}}) {
    Pass pass = some_pass;
    pass.runs = runs;
    accumulate(total, evaluate(*objective, problem, whole, pass), 0);
  }
  expect_same(total, evaluate(*objective, problem, whole, some_pass), 1e-12);
}

TEST_P(Objectives, SinglePrecisionAgreesWithDouble) {
  const auto single = objective_of(problem, whole, Precision::single_precision);
  expect_same(evaluate(*single, problem, whole, some_pass),
              evaluate(*objective_of(problem, whole), problem, whole, some_pass), 1e-5);
}

// A line search tries such points, and then steps back.
TEST_P(Objectives, ReportOverflowAndKeepNoTraceOfIt) {
  const auto objective = objective_of(problem, whole);
  const Evaluation before = evaluate(*objective, problem, whole, some_pass);
  const Parameters parameters = problem.model.parameters;
  const Numbers points = whole.points;
  for (const double bad : {std::numeric_limits<double>::quiet_NaN(), 1e300}) {
    std::ranges::fill(problem.model.parameters.values(), bad);
    std::ranges::fill(whole.points, bad);
    Evaluation spoiled = evaluate(*objective, problem, whole, some_pass);
    EXPECT_FALSE(std::isfinite(spoiled.loss));
    EXPECT_FALSE(std::isfinite(objective->penalty(spoiled.shared)));
    problem.model.parameters = parameters;
    whole.points = points;
    expect_same(evaluate(*objective, problem, whole, some_pass), before, 0);
  }
}

TEST_P(Objectives, AllocateNothing) {
#ifndef HSDE_COUNTS_ALLOCATIONS
  GTEST_SKIP() << "Allocations are counted with glibc's allocator only.";
#endif
  const auto counted = [](auto call) {
    const Index before = allocations;
    call();
    return allocations - before;
  };
  ASSERT_GT(counted([&] { return problem.samples.matrix(2, 2); }), 0);
  ASSERT_GT(counted([&] { return problem.model.describe(); }), 0);
  ASSERT_GT(counted([&] { return ragged_trials(); }), 0);

  const Range all{0, std::ssize(whole.partition.mesh.segments)};
  const Pass pass{std::span(&all, 1), &random_times};
  Numbers shared(problem.model.parameters.size());
  Numbers points(whole.points.size());
  const Gradient gradient{shared, points};
  for (const Precision precision : {Precision::double_precision, Precision::single_precision}) {
    const auto objective = objective_of(problem, whole, precision);
    EXPECT_EQ(counted([&] { objective->evaluate(pass, whole.points, &gradient); }), 0);
    EXPECT_EQ(counted([&] { objective->evaluate(pass, whole.points, nullptr); }), 0);
    EXPECT_EQ(counted([&] { objective->penalty(shared); }), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, Objectives,
                         ::testing::Combine(::testing::Values("elements", "amortized", "simulated"),
                                            ::testing::Values(0, 1, 3)),
                         [](const auto& test) {
                           return fmt::format("{}{}", std::get<0>(test.param),
                                              std::get<1>(test.param));
                         });

/// Brownian motion seen through noise, with its exact posterior: between observations m is linear
/// and S quadratic, so elements of degree 2 hold it.
class BrownianPosterior : public ::testing::Test {
 protected:
  static constexpr double g = 30, noise = 2, prior_mean = 50, prior_variance = 900;

  BrownianPosterior() : problem(options(), {{2, 3, 3.5, 4.9, 6}}, 1) {
    const double missing = std::numeric_limits<double>::quiet_NaN();
    problem.values = {0.3, -0.2, missing, 0.9, 0.4};
    problem.whole = problem.part(0, 1);
    condition();
    const Standardization& units = problem.model.units.states;
    const std::span<const double> time = problem.trial_times.time;
    for (Index j = 0; j < 2 * mean.size() - 1; ++j) {
      const Index a = j / 2;
      const Index b = (j + 1) / 2;
      const double variance = covariance(a, b) + g * g * (time[b] - time[a]) / 2;
      problem.whole.points.at(2 * j) = units.to_internal(0, (mean(a) + mean(b)) / 2);
      problem.whole.points.at(2 * j + 1) = std::log(std::sqrt(variance) / units.scale[0]);
    }
  }

  static Options options() {
    Options options = problem_options("elements", "linear", 1);
    options.model.diffusion.scale = Numbers{g};
    options.model.observation.noise = {noise};
    options.model.initial = {{prior_mean}, {{prior_variance}}};
    return options;
  }

  /// Conditions the states at all rows on one observation after another.
  void condition() {
    const std::span<const double> time = problem.trial_times.time;
    const Index rows = std::ssize(time);
    mean = Vector::Constant(rows, prior_mean);
    covariance = Matrix::NullaryExpr(rows, rows, [&](Index a, Index b) {
      return prior_variance + g * g * (time[std::min(a, b)] - time[0]);
    });
    for (Index n = 0; n < rows; ++n) {
      const double error = problem.model.units.channels.to_user(0, problem.values[n]) - mean(n);
      if (std::isnan(error)) continue;
      const double variance = covariance(n, n) + noise * noise;
      log_evidence -= (error * error / variance + std::log(2 * std::numbers::pi * variance)) / 2;
      mean += covariance.col(n) * (error / variance);
      covariance -= times(covariance.col(n), covariance.row(n)) / variance;
    }
  }

  ToyProblem problem;
  Vector mean;
  Matrix covariance;
  double log_evidence = 0;
};

TEST_F(BrownianPosterior, ClosesTheGapToTheEvidence) {
  const TimeRule times = TimeRule::lobatto(32);
  const Evaluation at =
      evaluate(*objective_of(problem, problem.whole), problem, problem.whole, {{}, &times});
  EXPECT_TRUE(is_close(at.loss, -log_evidence, 1e-12));
  EXPECT_TRUE(is_within(as_vector(at.points).norm(), 1e-9));
}

TEST_F(BrownianPosterior, RandomTimesAreUnbiasedAndGradingLowersTheirVariance) {
  const Part& part = problem.whole;
  const auto objective = make_objective(problem.model, *problem.posterior, part.partition,
                                        PathSettings::for_training({}, problem.model, false),
                                        Precision::double_precision);
  const auto standard_error = [&] {
    Vector gaps(4000);
    for (Index step = 0; step < gaps.size(); ++step) {
      gaps(step) =
          evaluate(*objective, problem, part, {{}, &random_times, 1, step}).loss + log_evidence;
    }
    const double error = gaps.norm() / static_cast<double>(gaps.size());
    EXPECT_NEAR(gaps.mean(), 0, 4 * error);
    return error;
  };
  const double even = standard_error();
  const Range whole{0, std::ssize(part.partition.mesh.segments)};
  objective->grade_times(part.points, std::span(&whole, 1));
  EXPECT_LT(standard_error(), even / 2);
}

TEST_F(BrownianPosterior, IsTabulatedInTheUsersUnits) {
  const PosteriorTable table =
      tabulate(problem.model, *problem.posterior, problem.whole.partition, problem.whole.points);
  const Numbers sd = to_numbers(covariance.diagonal().cwiseSqrt());
  EXPECT_EQ(table.time, problem.trial_times.storage);
  EXPECT_TRUE(is_close(table.state_mean, to_numbers(mean), 1e-13));
  EXPECT_TRUE(is_close(table.signal_mean, to_numbers(mean), 1e-13));
  EXPECT_TRUE(is_close(table.state_sd, sd, 1e-13));
  EXPECT_TRUE(is_close(table.signal_sd, sd, 1e-13));
}

TEST(TimeRule, GradedGaussNodesIntegrateASpikeAtEitherEnd) {
  constexpr double width = 1e-4;
  const TimeRule rule = TimeRule::lobatto(12);
  const auto integral = [&](const Grading<Pack<double>>* grading, double end) {
    double total = 0;
    for (Index n = 0; n < rule.size(); ++n) {
      const auto [position, weight] = rule.node(n, Draws<double>{}, grading);
      total += weight[0] / (std::abs(position[0] - end) + width);
    }
    return total;
  };
  const Grading<Pack<double>> opening{width, 1};
  const Grading<Pack<double>> closing{1, width};
  const double exact = std::log1p(1 / width);
  EXPECT_TRUE(is_close(integral(&opening, 0), exact, 1e-8));
  EXPECT_TRUE(is_close(integral(&closing, 1), exact, 1e-8));
  EXPECT_FALSE(is_close(integral(nullptr, 0), exact, 0.1));
}

}  // namespace
}  // namespace hsde
