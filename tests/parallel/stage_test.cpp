#include <cmath>
#include <numbers>

#include "deck/deck.hpp"
#include "inference/optimizers.hpp"
#include "parallel/ranks.hpp"
#include "readers/read_dataset.hpp"

namespace hsde {
namespace {

/// Takes ten steps, each with the number of those that are left as its loss.
class Countdown final : public Stage {
 public:
  [[nodiscard]] bool finished() const override { return left == 0; }
  [[nodiscard]] std::int64_t last_step() const override { return 10; }

  bool prepare(Requests& requests) override {
    if (shares_on == nullptr) return false;
    requests = {shares_on->any(requests.checkpoint), shares_on->any(requests.stop)};
    return true;
  }

  std::optional<double> step() override {
    if (left == diverges_at) throw Diverged("It diverged.");
    --left;
    if (counts_evens_only && left % 2 == 1) return {};
    return left;
  }

  int left = 10;
  int diverges_at = -1;
  bool counts_evens_only = false;
  const Communicator* shares_on = nullptr;
};

class Drivers : public RanksTest {
 protected:
  [[nodiscard]] bool is_last() const { return world.rank() == world.size() - 1; }

  void keep_checkpoints(Driver& driver, double every_seconds) {
    driver.keep_checkpoints([this] { saved.push_back(stage.left); }, every_seconds, 0);
  }

  /// Only the root has a history.
  void expect_losses(const Numbers& expected) const {
    Numbers found;
    for (std::size_t i = 1; i < log.history.size(); i += 2) found.push_back(log.history[i]);
    EXPECT_EQ(found, world.is_root() ? expected : Numbers{});
    EXPECT_EQ(log.step, std::ssize(expected));
  }

  Countdown stage;
  StepLog log;
  std::vector<int> saved;  // the steps that were left at each checkpoint
};

TEST_F(Drivers, RecordAndReportTheStepsThatCount) {
  std::vector<Progress> seen;
  Callbacks callbacks;
  callbacks.progress = [&](const Progress& progress) { seen.push_back(progress); };
  stage.counts_evens_only = true;
  EXPECT_TRUE(Driver(world, callbacks).run(stage, log, "countdown"));
  expect_losses({8, 6, 4, 2, 0});
  ASSERT_EQ(seen.size(), world.is_root() ? 5 : 0);
  for (Index n = 0; n < std::ssize(seen); ++n) {
    EXPECT_EQ(std::tie(seen[n].step, seen[n].steps, seen[n].loss, seen[n].stage),
              std::tuple(n + 1, 10, 8 - 2 * n, "countdown"));
    EXPECT_EQ(seen[n].seconds, log.history[2 * n]);
    EXPECT_LE(seen[n].seconds, n < 4 ? seen[n + 1].seconds : log.seconds);
  }
}

TEST_F(Drivers, StopAllRanksAtOneStepIfOneAsksAndGoOnFromThere) {
  Callbacks callbacks;
  callbacks.stop_requested = [&] { return is_last() && stage.left == 7; };
  for (const bool stage_shares : {false, true}) {
    stage = {};
    log = {};
    stage.shares_on = stage_shares ? &world : nullptr;
    EXPECT_FALSE(Driver(world, callbacks).run(stage, log));
    expect_losses({9, 8, 7});
    EXPECT_TRUE(Driver(world).run(stage, log));
    expect_losses({9, 8, 7, 6, 5, 4, 3, 2, 1, 0});
  }
}

TEST_F(Drivers, TakeNoStepWithoutTheTimeToWriteACheckpoint) {
  Driver late(world, {}, is_last() ? 0 : 1e6);
  EXPECT_FALSE(late.run(stage, log));
  EXPECT_EQ(late.must_hurry(), is_last());
  Driver burdened(world, {}, 1e3);
  burdened.keep_checkpoints([] {}, 1e6, 1e15);
  EXPECT_FALSE(burdened.run(stage, log));
  expect_losses({});
  EXPECT_TRUE(Driver(world, {}, 1e3).run(stage, log));
  EXPECT_TRUE(late.run(stage, log));  // what is finished needs no time
}

TEST_F(Drivers, CheckpointOnAllRanksWhenOneIsDue) {
  Driver driver(world);
  keep_checkpoints(driver, 1e6);
  EXPECT_TRUE(driver.run(stage, log));
  EXPECT_TRUE(saved.empty());
  stage.left = 3;
  keep_checkpoints(driver, is_last() ? 0 : 1e6);
  EXPECT_TRUE(driver.run(stage, log));
  EXPECT_EQ(saved, (std::vector{3, 2, 1}));
}

TEST_F(Drivers, KeepTheLastGoodStateOfAStageThatDiverges) {
  Driver driver(world);
  keep_checkpoints(driver, 1e6);
  stage.diverges_at = 8;
  EXPECT_EQ(message_of(Failure::numerical, [&] { static_cast<void>(driver.run(stage, log)); }),
            "It diverged.");
  EXPECT_EQ(saved, std::vector{8});
  expect_losses({9, 8});
}

Series wavy_series() {
  Series series;
  series.channels = {"y"};
  for (int row = 0; row < 12; ++row) {
    series.time.push_back(row + 0.2 * std::sin(5 * row));
    series.values.push_back(2 + std::sin(0.7 * row) + 0.5 * std::cos(40 * row));
  }
  return series;
}

/// -log p(y) for dx = (offset - x / 2) dt + dW from N(0, 1), with noise of 0.5, by Kalman's filter.
double kalman_loss(const Series& series, double offset) {
  double mean = 0;
  double variance = 1;
  double loss = 0;
  for (std::size_t row = 0; row < series.time.size(); ++row) {
    const double decay = row > 0 ? std::exp((series.time[row - 1] - series.time[row]) / 2) : 1;
    mean = 2 * offset + decay * (mean - 2 * offset);
    variance = 1 + decay * decay * (variance - 1);
    const double error = series.values[row] - mean;
    const double spread = variance + 0.25;
    loss += (error * error / spread + std::log(2 * std::numbers::pi * spread)) / 2;
    mean += variance / spread * error;
    variance *= 0.25 / spread;
  }
  return loss;
}

struct Method {
  std::string name, optimizer;
  bool learns_offset;  // under a fixed model, the natural gradient does the work of "lbfgs"
  double tolerance;    // in nats
};

class Optimizers : public RanksTest, public testing::WithParamInterface<Method> {
 protected:
  [[nodiscard]] std::unique_ptr<Training> start(std::optional<std::int64_t> steps = {}) const {
    Options options;
    apply_overrides(options, {"posterior.kind=elements",
                              R"(model.drift={kind="linear", matrix=[[-0.5]], offset=[0]})",
                              "model.observation={matrix=[[1]], offset=[0], noise=[0.5]}",
                              "model.initial={mean=[0], covariance=[[1]]}",
                              "model.diffusion.scale=1", "model.latent_dim=1"});
    options.model.fixed = {GetParam().learns_offset ? "drift.matrix" : "drift", "diffusion",
                           "observation", "initial"};
    options.train.optimizer = GetParam().optimizer;
    options.train.steps = steps;
    return start_training(data, propose_fit(data, options));
  }

  /// The loss is a parabola in the offset.
  [[nodiscard]] double least_loss() const {
    const double left = kalman_loss(series, -1);
    const double middle = kalman_loss(series, 0);
    const double right = kalman_loss(series, 1);
    const double best = (left - right) / (2 * (left + right - 2 * middle));
    return GetParam().learns_offset ? kalman_loss(series, best) : middle;
  }

  Series series = wavy_series();
  Dataset data = read_dataset(world, series, {}, [](const std::string&) {});
  Driver driver{world};
};

TEST_P(Optimizers, ConvergeAtTheOptimumAndThenHaveNothingToDo) {
  const auto training = start();
  EXPECT_TRUE(training->run(driver));
  EXPECT_EQ(training->converged, 1);
  EXPECT_LT(training->step, training->adam ? 15'000 : GetParam().learns_offset ? 2000 : 30);
  const Problem& problem = training->problem;
  const Estimate nelbo = estimate_nelbo(problem, *problem.model);
  EXPECT_NEAR(nelbo.value, least_loss(), GetParam().tolerance + 4 * nelbo.se);
  EXPECT_GT(training->first_loss, least_loss() + 1);

  const std::int64_t steps = training->step;
  const Numbers points = problem.copy_points();
  Driver without_time(world, {}, 0);
  EXPECT_TRUE(training->run(without_time));
  EXPECT_EQ(training->step, steps);
  EXPECT_EQ(problem.copy_points(), points);
}

TEST_P(Optimizers, HaveNotConvergedWhenTheirStepsRunOut) {
  for (const std::int64_t steps : {0, 1, 2}) {
    const auto training = start(steps);
    EXPECT_TRUE(training->run(driver));
    EXPECT_EQ(training->step, steps);
    EXPECT_EQ(training->converged, 0);
  }
}

TEST_P(Optimizers, HaveNotConvergedWhenStoppedAndConvergeWhenResumed) {
  const auto training = start();
  Callbacks callbacks;
  callbacks.stop_requested = [&] {
    return world.rank() == world.size() - 1 && training->step == 2;
  };
  Driver interrupted(world, callbacks);
  EXPECT_FALSE(training->run(interrupted));
  EXPECT_EQ(training->step, 2);
  EXPECT_EQ(training->converged, 0);
  EXPECT_TRUE(training->run(driver));
  EXPECT_EQ(training->converged, 1);
}

INSTANTIATE_TEST_SUITE_P(All, Optimizers,
                         testing::Values(Method{"Adam", "adam", true, 0.12},
                                         Method{"NaturalLearning", "natural", true, 0.02},
                                         Method{"Lbfgs", "lbfgs", true, 0.02},
                                         Method{"NaturalGradient", "lbfgs", false, 0.02}),
                         [](const auto& method) { return method.param.name; });

}  // namespace
}  // namespace hsde
