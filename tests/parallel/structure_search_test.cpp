#include <gtest/gtest.h>

#include "unit/linear/simulated_series.hpp"

namespace hsde {
namespace {

TEST(SharedStructureSearch, EndsAsOnOneRankWhereverItIsResumed) {
  const Communicator comm(MPI_COMM_WORLD);
  const std::vector<TrialRows> trials{seasonal_pair(80)};
  const Numbers alone = finished_search({trials, 0}).save();
  EXPECT_EQ(finished_search({comm, trials, 0}).save(), alone);

  StructureSearch shared(comm, trials, 0);
  for (int n = 0; n < 7; ++n) shared.step();
  StructureSearch resumed(trials, 0);
  resumed.restore(shared.save());
  EXPECT_EQ(finished_search(std::move(resumed)).save(), alone);
}

}  // namespace
}  // namespace hsde
