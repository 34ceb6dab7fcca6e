#include "linear/structure_search.hpp"

#include <gtest/gtest.h>

#include "hsde/error.hpp"
#include "simulated_series.hpp"

namespace hsde {
namespace {

StructureSearch searched(const TrialRows& trial, const StructureConstraints& constraints = {},
                         Index inputs = 0) {
  return finished_search({std::span(&trial, 1), inputs, constraints});
}

struct ForecastCheck {
  double coverage = 0;           // of 90% bands
  double error = 0, spread = 0;  // the means of absolute errors and of standard deviations
};

/// Forecasts each held-out row from the rows at least `lead` before it.
ForecastCheck check_forecasts(const StructureSearch& search, const TrialRows& trial, Index lead) {
  const LinearSystem system = search.system();
  ForecastCheck check;
  const auto cells = static_cast<double>((trial.size() - trial.fitted) * trial.values.cols());
  for (Index row = trial.fitted; row < trial.size(); ++row) {
    // Innovations of two values a unit apart give the prediction's standard deviation.
    std::vector<TrialRows> pair(2, trial);
    for (TrialRows& copy : pair) {
      copy.fitted = row + 1;
      copy.values.middleRows(row - lead + 1, lead - 1).setConstant(NAN);
    }
    pair[1].values.row(row).array() += 1;
    const auto errors = KalmanLikelihood(pair, search.size().inputs).innovations(system);
    for (Index d = 0; d < trial.values.cols(); ++d) {
      const double spread = 1 / (errors[1](row, d) - errors[0](row, d));
      check.coverage += std::abs(errors[0](row, d)) < 1.645 ? 1 / cells : 0;
      check.error += std::abs(errors[0](row, d)) * spread / cells;
      check.spread += spread / cells;
    }
  }
  return check;
}

/// Searches one channel, expects its bands to hold, and returns what was found.
Structure found_in(Index rows, const std::function<double(double)>& value) {
  const TrialRows trial = simulated_trial(rows, 150, 1, [&](double t, Index) { return value(t); });
  const StructureSearch search = searched(trial);
  EXPECT_NEAR(check_forecasts(search, trial, 3).coverage, 0.89, 0.1);
  return search.best().structure;
}

TEST(StructureSearch, FindsMemory) {
  NormalDraws normal(1);
  double x = 0;
  const Structure found = found_in(300, [&](double) { return x = 0.7 * x + normal(); });
  EXPECT_EQ(short_name(found, 1), "memory 1");
}

TEST(StructureSearch, FindsANoisyOscillator) {
  NormalDraws normal(2);
  double x = 0, v = 0;
  const Structure found = found_in(300, [&](double) {
    for (int n = 0; n < 20; ++n) {
      v += (-0.36 * x - 0.3 * v) / 20 + normal() / std::sqrt(20);
      x += v / 20;
    }
    return x;
  });
  EXPECT_EQ(short_name(found, 1), "memory 2");
}

TEST(StructureSearch, FindsASeasonAndItsHarmonics) {
  NormalDraws normal(3);
  const Structure found = found_in(144, [&](double t) {
    return 0.03 * t + wave(t, 12) + 0.6 * wave(t, 6, 1) + 0.4 * wave(t, 4, 2) + 0.2 * normal();
  });
  EXPECT_EQ(short_name(found, 1), "slope + cycle 12 (fixed) x3");
}

TEST(StructureSearch, FindsARandomWalkAndASlopeThatWalks) {
  NormalDraws normal(4);
  double x = 0, slope = 0;
  EXPECT_EQ(short_name(found_in(300, [&](double) { return x += normal(); }), 1), "level");
  const Structure found =
      found_in(300, [&](double) { return (x += slope += normal()) + normal(); });
  EXPECT_EQ(found.trend, Trend::smooth);
}

TEST(StructureSearch, FindsGrowthAndARingDown) {
  NormalDraws normal(5);
  for (const double rate : {0.03, -0.04}) {
    const TrialRows trial = simulated_trial(90, 20, 1, [&](double t, Index) {
      return std::exp(rate * t) * wave(t, 8.6) + 0.003 * normal();
    });
    const StructureSearch search = searched(trial);
    EXPECT_EQ(search.best().structure.regime, rate > 0 ? Regime::growing : Regime::transient);
    EXPECT_LT(check_forecasts(search, trial, 20).error, 0.02);
  }
}

TEST(StructureSearch, ForecastsNoiseFreeTonesUpToTheNyquistRate) {
  const TrialRows trial = simulated_trial(35, 20, 6, [](double t, Index d) {
    const auto c = static_cast<double>(d);
    return wave(t, 2.1, c) + 0.5 * wave(t, 5.3, c * c) + 0.1 * (c - 2) * wave(t, 23.4, -2 * c);
  });
  const StructureSearch search = searched(trial);
  EXPECT_EQ(search.best().structure.cycles.size(), 3U);
  const ForecastCheck check = check_forecasts(search, trial, 20);
  EXPECT_LT(check.error, 1e-7);
  EXPECT_LT(check.spread, 1e-5);
  EXPECT_GE(check.coverage, 0.9);
}

TEST(StructureSearch, UsesKnownInputs) {
  NormalDraws normal(6);
  InputTrack track;
  double x = 0;
  TrialRows trial = simulated_trial(200, 100, 1, [&](double t, Index) {
    track.time.push_back(t);
    track.values.push_back(normal());
    return std::exchange(x, 0.8 * x + track.values.back() + 0.1 * normal());
  });
  const Units units{1, {}, {}, {{0}, {1}}};
  trial.forcing = Forcing(&track, 0, units);
  const StructureSearch search = searched(trial, {}, 1);
  const ForecastCheck check = check_forecasts(search, trial, 10);
  EXPECT_LT(check.error, 0.12);
  EXPECT_GT(check.coverage, 0.78);
  EXPECT_NEAR(search.system().drift(0, 0), std::log(0.8), 0.02);
}

TEST(StructureSearch, FindsAPeriodInIrregularRowsWithMissingCells) {
  NormalDraws normal(7);
  TrialRows trial{0, "", 150, {0}, Matrix(150, 3)};
  for (Index n = 0; n < 150; ++n) {
    if (n > 0) trial.time.push_back(trial.time.back() + 2 * normal.uniform());
    for (const Index d : {0, 1, 2}) {
      const double value = wave(trial.time[n], 9.4, static_cast<double>(d)) + 0.4 * normal();
      trial.values(n, d) = normal.uniform() < 0.3 ? NAN : value;
    }
  }
  const Structure found = searched(trial).best().structure;
  ASSERT_EQ(found.cycles.size(), 1U);
  EXPECT_NEAR(found.cycles[0].period, 9.4, 0.05);
}

TEST(StructureSearch, ManyChannelsGetFewStates) {
  NormalDraws normal(8);
  std::array<double, 2> x{};
  const TrialRows trial = simulated_trial(36, 4, 70, [&](double, Index d) {
    if (d == 0) x = {0.8 * x[0] + normal(), 0.6 * x[1] + normal()};
    return std::cos(d) * x[0] + std::sin(d) * x[1] + 0.5 * normal();
  });
  const StructureSearch search = searched(trial);
  EXPECT_LE(search.system().drift.rows(), 4);
  EXPECT_GT(check_forecasts(search, trial, 1).coverage, 0.75);
  EXPECT_LT(check_forecasts(search, trial, 1).spread, 1);
}

TEST(StructureSearch, ShortTrialsMayShareTheirStart) {
  NormalDraws normal(9);
  std::vector<TrialRows> trials(40, {0, "", 6, {0, 1, 2, 3, 4, 5}, Matrix(6, 1)});
  for (TrialRows& trial : trials) {
    double x = 2 + 0.1 * normal();
    for (double& value : entries_of(trial.values)) {
      value = std::exchange(x, 0.6 * (x + 1) - 1 + 0.2 * normal());
    }
  }
  const StructureSearch search = finished_search({trials, 0});
  EXPECT_TRUE(search.best().structure.shared_start);
  const LinearSystem system = search.system();
  EXPECT_NEAR(system.readout.row(0).dot(system.initial_mean) + system.readout_offset(0), 2, 0.1);
}

TEST(StructureSearch, ConstantAndDuplicatedChannelsDoNotHideACycle) {
  NormalDraws normal(10);
  double value = 0;
  const TrialRows trial = simulated_trial(100, 50, 3, [&](double t, Index d) {
    if (d == 0) value = wave(t, 7) + 0.3 * normal();
    return d < 2 ? value : 0;
  });
  const StructureSearch search = searched(trial);
  // On so few rows an undamped chain of two levels, which is the same law, ties with the cycle.
  const auto compared = search.compared();
  const auto cyclic = std::ranges::find_if(
      compared, [](const LinearCandidate& found) { return !found.structure.cycles.empty(); });
  ASSERT_NE(cyclic, compared.end());
  EXPECT_LT(cyclic->score(), search.best().score() + 1);
  EXPECT_NEAR(cyclic->structure.cycles[0].period, 7, 0.05);
  EXPECT_GT(check_forecasts(search, trial, 3).coverage, 0.8);

  KalmanLikelihood kalman(std::span(&trial, 1), 0);
  StructureFit refit(search.best(), search.size(),
                     std::bind_front(&KalmanLikelihood::evaluate, &kalman));
  while (!refit.finished()) refit.step();
  EXPECT_LT((refit.system().drift - search.system().drift).norm(), 0.02);
}

TEST(StructureSearch, FewRowsGetBroadBands) {
  NormalDraws normal(11);
  for (const Index rows : {3, 4, 6, 10}) {
    double coverage = 0;
    for (int repeat = 0; repeat < 20; ++repeat) {
      double x = 0;
      const TrialRows trial =
          simulated_trial(rows, 3, 1, [&](double, Index) { return x = 0.8 * x + normal(); });
      coverage += check_forecasts(searched(trial), trial, 3).coverage / 20;
    }
    EXPECT_GT(coverage, 0.82) << rows;
  }
  const TrialRows line = simulated_trial(5, 1, 1, [](double t, Index) { return t; });
  EXPECT_GT(check_forecasts(searched(line), line, 1).spread, 0.2);
  EXPECT_THROW(searched(simulated_trial(2, 0, 1, [](double t, Index) { return t; })), Error);
}

TEST(StructureSearch, KeepsWhatIsGiven) {
  const TrialRows trial = seasonal_pair(100);
  const StructureSearch search =
      searched(trial, {.memory = 2, .trend = Trend::level, .periods = Numbers{7.01}});
  for (const LinearCandidate& candidate : search.compared()) {
    EXPECT_EQ(candidate.structure.memory, 2);
    EXPECT_EQ(candidate.structure.trend, Trend::level);
    ASSERT_EQ(candidate.structure.cycles.size(), 1U);
    EXPECT_EQ(candidate.structure.cycles[0].period, 7.01);
  }
  EXPECT_THROW(searched(trial, {.periods = Numbers{0}}), Error);
  EXPECT_THROW(searched(trial, {.width = 0}), Error);
  EXPECT_THROW(searched(trial, {.harmonics = std::vector<Index>{1, 2}}), Error);
}

TEST(StructureSearch, ItsResultAsConstraintsGivesTheSameFit) {
  const TrialRows trial = seasonal_pair(100);
  const LinearCandidate best = searched(trial).best();
  const StructureSearch again = searched(trial, constraints_of(best.structure));
  EXPECT_EQ(again.compared().size(), 1U);
  EXPECT_NEAR(again.best().loss, best.loss, 0.05);
}

TEST(StructureSearch, ResumesBitForBitAndItsWorkLeftNeverGrows) {
  const TrialRows trial = seasonal_pair(60);
  Numbers saved;
  double left = HUGE_VAL;
  for (bool finished = false; !finished;) {
    StructureSearch search(std::span(&trial, 1), 0);
    if (!saved.empty()) search.restore(saved);
    search.step();
    EXPECT_LE(search.work_left(), left);
    left = search.work_left();
    saved = search.save();
    finished = search.finished();
  }
  EXPECT_EQ(saved, searched(trial).save());
}

TEST(StructureFit, CarriesACandidateToMoreRowsAndResumes) {
  const TrialRows all = seasonal_pair(300);
  TrialRows part = all;
  part.fitted = 100;
  const LinearCandidate start = searched(part).best();
  KalmanLikelihood kalman(std::span(&all, 1), 0);
  const StructureFit fresh(start, sample_size(std::span(&all, 1), 0),
                           std::bind_front(&KalmanLikelihood::evaluate, &kalman));
  StructureFit straight = fresh, resumed = fresh;
  const double first_loss = straight.step();
  double loss = resumed.step();
  while (!straight.finished()) {
    const Numbers saved = resumed.save();
    resumed = fresh;
    resumed.restore(saved);
    loss = straight.step();
    ASSERT_EQ(resumed.step(), loss);
  }
  EXPECT_TRUE(straight.converged());
  EXPECT_LT(loss, first_loss);
  const LinearCandidate direct =
      searched(all, constraints_of(straight.candidate().structure)).best();
  EXPECT_NEAR(straight.candidate().loss, direct.loss, 0.1);
}

}  // namespace
}  // namespace hsde
