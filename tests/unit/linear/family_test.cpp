#include "linear/family.hpp"

#include <gtest/gtest.h>

#include "linear/kalman.hpp"
#include "random_systems.hpp"

namespace hsde {
namespace {

std::vector<Structure> structures_of_every_kind() {
  const std::vector<Cycle> cycles{{7.3, 2}, {4, 1, true}};
  return {{1, 3},
          {3, 3, Trend::level},
          {2, 2, Trend::slope, cycles, true},
          {1, 4, Trend::none, {}, false, Regime::transient},
          {0, 1, Trend::smooth, cycles, false, Regime::transient},
          {2, 3, Trend::none, cycles, true, Regime::growing, true}};
}

TEST(ModelFamily, TheGradientMatchesFiniteDifferences) {
  for (const Index inputs : {0, 2}) {
    RandomSystems random(3);
    std::vector<TrialRows> trials{random.trial(12, 3, true), random.trial(9, 3, false)};
    const InputTrack track = random.track(inputs, 40, true);
    const Units units{1, {}, {}, {Numbers(inputs, 0.0), Numbers(inputs, 1.0)}};
    if (inputs > 0) trials[0].forcing = Forcing(&track, 0, units);
    KalmanLikelihood kalman(trials, inputs);
    const SystemLikelihood likelihood = std::bind_front(&KalmanLikelihood::evaluate, &kalman);

    for (const Structure& structure : structures_of_every_kind()) {
      const ModelFamily family(structure, sample_size(trials, inputs));
      const Vector point = random.matrix(family.parameter_count(), 1).array() * 0.4 - 0.6;
      Vector gradient, unused;
      ASSERT_TRUE(std::isfinite(family.loss(likelihood, point, gradient)));
      for (Index i = 0; i < point.size(); ++i) {
        const Vector nudge = 1e-5 * Vector::Unit(point.size(), i);
        const double rise = family.loss(likelihood, point + nudge, unused) -
                            family.loss(likelihood, point - nudge, unused);
        EXPECT_NEAR(gradient(i), rise / 2e-5, 1e-5 * (1 + std::abs(gradient(i))))
            << short_name(structure, 3) << ", parameter " << i;
      }
    }
  }
}

TEST(ModelFamily, PackingKeepsTheSystem) {
  RandomSystems random(4);
  for (const Structure& structure : structures_of_every_kind()) {
    const ModelFamily family(structure, {3, 1, 4, 100, 300, 25});
    const ModelParts parts = family.unpack(random.matrix(family.parameter_count(), 1));
    const LinearSystem before = family.system(parts);
    const LinearSystem after = family.system(family.unpack(family.pack(parts)));
    EXPECT_TRUE(after.drift.isApprox(before.drift));
    EXPECT_TRUE(after.readout.isApprox(before.readout));
    EXPECT_TRUE(after.diffusion.isApprox(before.diffusion));
    EXPECT_TRUE(after.noise.isApprox(before.noise));
  }
}

TEST(ModelFamily, SteadyStatesAreStandardNormalWhateverTheParameters) {
  RandomSystems random(5);
  const ModelFamily family({3, 2, Trend::none, {{9.5, 3}}}, {2, 0, 1, 100, 200, 99});
  const LinearSystem system =
      family.system(family.unpack(2 * random.matrix(family.parameter_count(), 1)));
  EXPECT_LT((system.drift + system.drift.transpose() + system.diffusion).norm(), 1e-12);
  EXPECT_TRUE(system.initial_covariance.isIdentity());
}

TEST(Structure, StatesAreTheChainThenCyclesThenTheTrend) {
  const StateLayout layout({2, 3, Trend::slope, {{12, 2}, {5, 1}}}, 4);
  EXPECT_EQ(layout.chain.end, 6);
  EXPECT_EQ(layout.cycles[0].end, 10);
  EXPECT_EQ(layout.cycles[1].end, 12);
  EXPECT_EQ(layout.trend.begin, 12);
  EXPECT_EQ(layout.states, 20);
}

TEST(Structure, IsToldInPlainWords) {
  const Structure season{1, 1, Trend::slope, {{12, 4}}};
  EXPECT_EQ(plain_words(season, 1, 30.4375, "days"),
            "a trend, a cycle of 12.0 months with 4 harmonics, and one level of memory");
  EXPECT_EQ(short_name(season, 1), "slope + cycle 12.0 x4 + memory 1");
  EXPECT_EQ(plain_words({0, 1, Trend::level, {{24, 1}}}, 1, 1.0 / 24, "days"),
            "a wandering level and a cycle of 24.0 hours");
  EXPECT_EQ(plain_words({2, 3, Trend::none, {{9.996, 1}}}, 38, 1, ""),
            "a cycle of period 10.0 and two levels of memory in three states each");
}

}  // namespace
}  // namespace hsde
