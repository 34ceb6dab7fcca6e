#include "hsde/fit.hpp"

#include <cmath>

#include "base/random.hpp"
#include "deck/deck.hpp"
#include "inference/estimate.hpp"
#include "inference/minibatch.hpp"
#include "inference/training.hpp"
#include "io/hdf5_reader.hpp"
#include "parallel/ranks.hpp"
#include "readers/read_dataset.hpp"

namespace hsde {
namespace {

using Existing = RunOptions::Existing;

/// A noisy rotation, at uneven times.
Series rotation(int trials, int rows) {
  Series series;
  series.channels = {"x", "y"};
  for (int trial = 0; trial < trials; ++trial) {
    series.trials.push_back(std::to_string(trial));
    for (int row = 0; row < rows; ++row) {
      const double time = row + 0.1 * std::sin(7 * row + trial);
      const double noise = 0.2 * std::sin(1e3 * (time + trial));
      series.trial.push_back(trial);
      series.time.push_back(time);
      series.values.push_back(std::cos(time / 2 + trial) + noise);
      series.values.push_back(std::sin(time / 2 + trial) + 0.2 * std::cos(1e3 * noise));
    }
  }
  return series;
}

Options options_with(const std::vector<std::string>& settings) {
  Options options;
  apply_overrides(options, {"train.steps=40", "posterior.encoder_size=4", "posterior.hidden=[4]"});
  apply_overrides(options, settings);
  if (options.model.drift.kind != "linear") options.model.drift.hidden = {4};
  return options;
}

Numbers stored(const std::filesystem::path& run, const std::string& name) {
  return Hdf5Reader(run / "checkpoint.h5", Hdf5Reader::Origin::hsde).read<double>(name);
}

Numbers losses(const std::filesystem::path& run) {
  const Numbers history = stored(run, "training/history");
  Numbers result;
  for (std::size_t i = 1; i < history.size(); i += 2) result.push_back(history[i]);
  return result;
}

/// Resumes, until the last rank alone asks to stop at its poll `stop_at`, counted from 0.
Fit fit_until(MPI_Comm comm, const Options& options, const Series& series,
              const std::filesystem::path& out, int stop_at = -1) {
  const Communicator ranks(comm);
  RunOptions run{out, Existing::resume, {}, {}};
  if (stop_at >= 0 && ranks.rank() == ranks.size() - 1) {
    run.callbacks.stop_requested = [&] { return stop_at-- <= 0; };
  }
  return fit(comm, options, series, run);
}

struct Case {
  std::string name;
  int trials, rows;
  std::vector<std::string> settings;
};

class Resume : public RanksTest, public testing::WithParamInterface<Case> {
 protected:
  Options options = options_with(GetParam().settings);
  Series series = rotation(GetParam().trials, GetParam().rows);
};

TEST_P(Resume, OnTheSameRanksIsBitIdentical) {
  const Fit straight = fit_until(world.get(), options, series, folder / "straight");
  int done = 0;
  for (const int more : {0, 1, 6, 13, 19}) {
    const Fit stopped = fit_until(world.get(), options, series, folder / "run", more);
    EXPECT_FALSE(stopped.summary.finished);
    EXPECT_EQ(stopped.summary.steps, done += more);
  }
  const Fit resumed = fit_until(world.get(), options, series, folder / "run");
  EXPECT_TRUE(resumed.summary.finished);
  EXPECT_EQ(resumed.summary.nelbo, straight.summary.nelbo);
  EXPECT_EQ(resumed.summary.skipped_steps, straight.summary.skipped_steps);
  EXPECT_EQ(losses(folder / "run"), losses(folder / "straight"));
  for (const auto& [name, array] : straight.model) {
    EXPECT_EQ(resumed.model.at(name).values, array.values) << name;
  }
  for (const char* name : {"internal/points", "training/mean/points", "training/square/shared"}) {
    EXPECT_EQ(stored(folder / "run", name), stored(folder / "straight", name)) << name;
  }
}

TEST_P(Resume, FromTwoRanksOnOthersAgreesOverTwentySteps) {
  if (world.size() < 3) GTEST_SKIP() << "It takes three ranks";
  on_ranks(2, [&](MPI_Comm comm) { fit_until(comm, options, series, folder / "straight"); });
  const Numbers expected = losses(folder / "straight");
  for (const int ranks : {3, 1}) {
    const auto run = folder / std::to_string(ranks);
    on_ranks(2, [&](MPI_Comm comm) { fit_until(comm, options, series, run, 20); });
    on_ranks(ranks, [&](MPI_Comm comm) { fit_until(comm, options, series, run); });
    const Numbers found = losses(run);
    ASSERT_EQ(found.size(), 40);
    for (std::size_t step = 0; step < found.size(); ++step) {
      EXPECT_NEAR(found[step], expected[step], 1e-9 * std::abs(expected[step])) << step;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    , Resume,
    testing::Values(Case{"Elements", 2, 15, {"train.kl_warmup=25"}},
                    Case{"ElementBatches", 1, 60, {"train.batch=0.2"}},
                    Case{"OneElement", 1, 2, {}},
                    Case{"Amortized", 4, 6, {"posterior.kind=amortized"}},
                    Case{"AmortizedBatches", 7, 6, {"posterior.kind=amortized", "train.batch=0.4"}},
                    Case{"Simulated", 5, 6, {"posterior.kind=simulated", "train.batch=0.6"}},
                    Case{"OneAmortizedTrial", 1, 8, {"posterior.kind=amortized"}}),
    [](const auto& test) { return test.param.name; });

using Fits = RanksTest;

/// A double well, whose jumps Gaussian marginals cannot follow.
Series two_levels(int rows) {
  constexpr int steps = 50;
  Series series;
  series.channels = {"x"};
  auto next = [n = 0]() mutable {
    return std::sqrt(12) * (uniform(1, Purpose::increment, ++n) - 0.5);
  };
  double x = 1;
  for (int row = 0; row < rows; ++row) {
    for (int step = 0; step < steps; ++step) x += 0.04 * x * (1 - x * x) + 0.1 * next();
    series.time.push_back(row);
    series.values.push_back(x + 0.2 * next());
  }
  return series;
}

TEST_F(Fits, ByDefaultResumeInEveryStageAndAgreeOnAnyRanks) {
  Options options;
  apply_overrides(options,
                  {R"(model.drift={kind="polynomial", degree=3})", "model.observation.noise=0.2",
                   R"(model.fixed=["observation.noise", "initial"])"});
  const Series series = two_levels(100);
  const Fit straight = fit_until(world.get(), options, series, folder / "straight");
  EXPECT_NE(straight.summary.model.find("particle"), std::string::npos) << straight.summary.model;
  Fit resumed;
  int jobs = 0;
  for (; !resumed.summary.finished; ++jobs)
    resumed = fit_until(world.get(), options, series, folder / "run", 6);
  EXPECT_GT(jobs, 5);
  EXPECT_EQ(losses(folder / "run"), losses(folder / "straight"));
  EXPECT_EQ(resumed.fitted.id(), straight.fitted.id());
  EXPECT_EQ(resumed.fitted.standard_errors().at("drift.terms").values,
            straight.fitted.standard_errors().at("drift.terms").values);

  if (world.size() != 2) return;
  const Fit alone = fit(MPI_COMM_SELF, options, series);
  const double error = alone.fitted.standard_errors().at("drift.terms").values[1];
  EXPECT_NEAR(alone.model.at("drift.terms").values[1], straight.model.at("drift.terms").values[1],
              0.3 * error);
}

TEST_F(Fits, ResumeBitForBitInTheMidstOfRollbacks) {
  const Options options = options_with({"train.learning_rate=30"});
  const Series series = rotation(2, 15);
  const Fit straight = fit_until(world.get(), options, series, folder / "straight", 24);
  EXPECT_GE(straight.summary.skipped_steps, 5);
  Fit resumed;
  for (int n = 0; n < 8; ++n) resumed = fit_until(world.get(), options, series, folder / "run", 3);
  EXPECT_EQ(resumed.summary.skipped_steps, straight.summary.skipped_steps);
  for (const char* name : {"internal/points", "training/mean/points", "training/mean/shared"}) {
    EXPECT_EQ(stored(folder / "run", name), stored(folder / "straight", name)) << name;
  }
}

TEST_F(Fits, ByLbfgsRestartFromTheirIterateAndReachTheSameOptimum) {
  const Options options = options_with(
      {"train.optimizer=lbfgs", "train.steps=2000", "model.drift.kind=linear", "posterior.degree=2",
       "model.observation.noise=0.2", "model.diffusion.scale=[0.3, 0.3]",
       R"(model.fixed=["observation", "diffusion", "initial"])"});
  const Series series = rotation(2, 12);
  const Fit straight = fit_until(world.get(), options, series, folder / "straight");
  on_ranks(2, [&](MPI_Comm comm) { fit_until(comm, options, series, folder / "run", 8); });
  const Numbers before = losses(folder / "run");
  const Fit resumed = fit_until(world.get(), options, series, folder / "run");
  const Numbers after = losses(folder / "run");
  ASSERT_GT(before.size(), 3);
  ASSERT_GT(after.size(), before.size());
  EXPECT_LT(after[before.size()], before[before.size() - 2]);
  EXPECT_GT(before.back() - after.back(), 0.01);
  EXPECT_NEAR(after.back(), losses(folder / "straight").back(), 1e-4);
  for (int i = 0; i < 4; ++i) {
    EXPECT_NEAR(resumed.model.at("drift.matrix").values[i],
                straight.model.at("drift.matrix").values[i], 1e-4);
  }
}

TEST_F(Fits, FromMemoryRunSideBySideOnPartsOfTheWorld) {
  const Series series = rotation(2, 15);
  const Options options = options_with({fmt::format("train.seed={}", world.rank() % 2)});
  MPI_Comm half = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split(world.get(), world.rank() % 2, 0, &half));
  const Fit together = fit(half, options, world.rank() < 2 ? series : Series{});
  check_mpi(MPI_Comm_free(&half));
  const Fit alone = fit(MPI_COMM_SELF, options, series);
  EXPECT_EQ(together.summary.ranks, (world.size() + 1 - world.rank() % 2) / 2);
  EXPECT_NEAR(together.summary.nelbo, alone.summary.nelbo, 1e-9 * std::abs(alone.summary.nelbo));
}

TEST_F(Fits, ThrowOnAllRanksForTheRootsBadSeries) {
  Series series = rotation(1, 5);
  if (world.is_root()) series.time[3] = NAN;
  const std::string message =
      message_of(Failure::input, [&] { static_cast<void>(fit(world.get(), {}, series)); });
  EXPECT_NE(message.find("row 4"), std::string::npos);
}

TEST_F(Fits, InMinibatchesHaveAnUnbiasedLossAndGradient) {
  const Options options = options_with({});
  const Dataset data = read_dataset(world, rotation(2, 15), {}, [](const std::string&) {});
  const auto training = start_training(data, propose_fit(data, options));
  Problem* const problem = &training->problem;
  Timers timers;
  Loss loss(*problem, false, timers);
  const TimeRule times = TimeRule::stratified(1);
  // The draws of times and states stand still, so that only the choice of segments varies.
  const auto evaluate = [&](double fraction, int step) {
    Minibatch batch(fraction, 4, world.local_range(problem->segments()));
    batch.choose(0, step);
    Requests requests;
    Numbers result{loss.evaluate({batch.runs(), &times, 0, 0}, fraction, requests)};
    result.insert(result.end(), loss.shared_gradient().begin(), loss.shared_gradient().end());
    return result;
  };
  const Numbers exact = evaluate(1, 0);
  std::vector<Numbers> draws(exact.size());
  for (int step = 0; step < 600; ++step) {
    const Numbers draw = evaluate(0.3, step);
    for (std::size_t i = 0; i < draw.size(); ++i) draws[i].push_back(draw[i]);
  }
  EXPECT_LT(mean_of(draws[0]).se, 0.03 * std::abs(exact[0]));
  for (std::size_t i = 0; i < exact.size(); ++i) {
    const Estimate mean = mean_of(draws[i]);
    EXPECT_NEAR(mean.value, exact[i], 4 * mean.se + 1e-10) << i;
  }
}

}  // namespace
}  // namespace hsde
