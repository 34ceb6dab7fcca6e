#include "inference/minibatch.hpp"

#include <cmath>

#include "parallel/ranks.hpp"

namespace hsde {
namespace {

using Minibatches = RanksTest;

/// 1 for each of a rank's segments that is chosen.
std::vector<int> marks_of(const Minibatch& batch, Index segments) {
  std::vector<int> marks(segments);
  for (const Range run : batch.runs()) {
    for (Index i = run.begin; i < run.end; ++i) ++marks.at(i);
  }
  return marks;
}

TEST_F(Minibatches, AreTheSameOnAnyRanks) {
  for (const Index segments : {2, 5, 101}) {
    for (const double fraction : {0.03, 0.3, 0.99, 1.0}) {
      for (const Index run_length : {1, 2, 16}) {
        const Range mine = world.local_range(segments);
        Minibatch whole(fraction, run_length, {0, segments});
        Minibatch part(fraction, run_length, mine);
        for (int step = 0; step < 20; ++step) {
          whole.choose(3, step);
          part.choose(3, step);
          const std::vector<int> marks = marks_of(whole, segments);
          EXPECT_EQ(world.concatenate(marks_of(part, mine.size())), marks);
          if (mine.begin == 0 || mine.size() == 0) continue;
          EXPECT_EQ(part.has_predecessor(), marks[mine.begin - 1] == 1);
        }
      }
    }
  }
}

TEST_F(Minibatches, IncludeEverySegmentWithTheGivenProbability) {
  constexpr int steps = 20'000;
  const Range mine = world.local_range(37);
  for (const double fraction : {0.01, 0.25, 0.7}) {
    for (const Index run_length : {1, 3, 16}) {
      Minibatch batch(fraction, run_length, mine);
      std::vector<double> visits(mine.size());
      for (int step = 0; step < steps; ++step) {
        batch.choose(0, step);
        const std::vector<int> marks = marks_of(batch, mine.size());
        for (Index i = 0; i < mine.size(); ++i) visits[i] += marks[i];
      }
      for (const double count : visits) {
        EXPECT_NEAR(count / steps, fraction, 4.5 * std::sqrt(fraction * (1 - fraction) / steps));
      }
    }
  }
}

}  // namespace
}  // namespace hsde
