#include "plan/leaps.hpp"

#include <cmath>

#include "plan/autoregression.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

/// x' = memory x + a shock of unit variance.
Numbers wandering(Samples& samples, double memory, Index count) {
  Numbers series{0};
  while (std::ssize(series) < count)
    series.push_back(memory * series.back() + samples.matrix(3, 1).sum());
  return series;
}

std::vector<Index> outliers_of(const Numbers& series) {
  const LeapVerdict verdict({series});
  std::vector<Index> places;
  for (const Leap& leap : find_leaps(series, {0, std::ssize(series)}, verdict.step)) {
    if (leap.size >= verdict.least_outlier) places.push_back(leap.place);
  }
  return places;
}

TEST(Autoregressions, FindTheVarianceOfTheShocks) {
  Samples samples;
  const Autoregression fit({wandering(samples, 0.9, 2000), wandering(samples, 0.9, 2000)});
  EXPECT_NEAR(std::exp(fit.loss / 2000), 1, 0.06);
  EXPECT_LT(fit.level_dependence, 3);
}

TEST(Leaps, AreOutliersWhereverTheyLie) {
  Samples samples;
  for (const double memory : {0.0, 0.8, 1.0}) {
    for (const std::vector<Index>& places : {std::vector<Index>{},
                                             {0},
                                             {199},
                                             {198, 199},
                                             {3, 90, 91, 92},
                                             {50, 51, 52, 53, 54, 55}}) {
      Numbers series = wandering(samples, memory, 200);
      series[20] = series[89] = NAN;
      for (const Index place : places) series[place] = -9999;
      EXPECT_EQ(outliers_of(series), places) << memory;
    }
  }
}

TEST(Leaps, OfASeasonAStepOrATransientAreSignal) {
  Samples samples;
  Numbers season = wandering(samples, 0.5, 240);
  Numbers step = season;
  Numbers transient = season;
  for (Index n = 0; n < 240; ++n) {
    season[n] += n % 12 == 11 ? 25 : 0;
    step[n] += n >= 100 ? 50 : 0;
    transient[n] += 500 * std::pow(0.4, n);
  }
  for (const Numbers& series : {season, step, transient}) EXPECT_TRUE(outliers_of(series).empty());
  season[40] = 9999;
  EXPECT_EQ(outliers_of(season), std::vector<Index>{40});
}

}  // namespace
}  // namespace hsde
