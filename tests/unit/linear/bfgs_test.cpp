#include "linear/bfgs.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "hsde/error.hpp"

namespace hsde {
namespace {

double rosenbrock(const Vector& x, Vector& gradient) {
  double loss = 0;
  gradient.setZero();
  for (Index i = 0; i + 1 < x.size(); i += 2) {
    const double valley = x(i + 1) - x(i) * x(i);
    loss += 100 * valley * valley + (1 - x(i)) * (1 - x(i));
    gradient(i) = -400 * valley * x(i) - 2 * (1 - x(i));
    gradient(i + 1) = 200 * valley;
  }
  return loss;
}

Bfgs minimized(Bfgs bfgs, const SmoothLoss& loss) {
  while (!bfgs.finished() && bfgs.iterations() < 5000) bfgs.iterate(loss);
  return bfgs;
}

Vector valley_start(Index size) {
  return Vector::LinSpaced(size, -1.2, 0.5);
}

TEST(Bfgs, FollowsACurvedValley) {
  for (const Index size : {2, 10, 2000}) {
    const Bfgs bfgs = minimized(Bfgs(valley_start(size), {.tolerance = 1e-12}), rosenbrock);
    EXPECT_TRUE(bfgs.converged()) << size;
    EXPECT_LT((bfgs.point().array() - 1).abs().maxCoeff(), 1e-4) << size;
    EXPECT_LT(bfgs.evaluations(), 3 * bfgs.iterations() / 2 + 10) << size;
  }
}

TEST(Bfgs, StopsAtABoundAndLeavesOneThatDoesNotHold) {
  for (const Index dense_limit : {0, 10}) {
    BfgsOptions options{.tolerance = 1e-12, .dense_limit = dense_limit};
    options.lower = Vector{{1.5, -HUGE_VAL, 0, 0}};
    const Bfgs bfgs = minimized(Bfgs(Vector{{3, 0, -1, -1}}, options), rosenbrock);
    EXPECT_TRUE(bfgs.converged());
    EXPECT_EQ(bfgs.point()(0), 1.5);
    EXPECT_LT((bfgs.point() - Vector{{1.5, 2.25, 1, 1}}).norm(), 1e-4);
  }
}

TEST(Bfgs, BacksAwayFromWhatIsNotFinite) {
  const SmoothLoss barrier = [](const Vector& x, Vector& gradient) {
    gradient(0) = 100 - 1 / x(0);
    return 100 * x(0) - std::log(x(0));
  };
  const Bfgs bfgs = minimized(Bfgs(Vector{{1.0}}, {.tolerance = 1e-12}), barrier);
  EXPECT_TRUE(bfgs.converged());
  EXPECT_NEAR(bfgs.point()(0), 0.01, 1e-7);
  EXPECT_EQ(minimized(Bfgs(Vector{{-1.0}}), barrier).status(), BfgsStatus::undefined);
}

TEST(Bfgs, AWrongGradientIsAStallAndNotConvergence) {
  const SmoothLoss wrong = [](const Vector& x, Vector& gradient) {
    gradient = -x;
    return x.squaredNorm() / 2;
  };
  const Bfgs bfgs = minimized(Bfgs(Vector::Ones(3)), wrong);
  EXPECT_EQ(bfgs.status(), BfgsStatus::stalled);
  EXPECT_EQ(bfgs.loss(), 1.5);
}

TEST(Bfgs, AStartAtTheMinimumOrWithNothingToMoveHasConverged) {
  EXPECT_TRUE(minimized(Bfgs(Vector::Ones(4)), rosenbrock).converged());
  EXPECT_TRUE(minimized(Bfgs(Vector()), rosenbrock).converged());
}

TEST(Bfgs, ResumesBitForBit) {
  for (const Index dense_limit : {0, 10}) {
    const Bfgs start(valley_start(6), {.dense_limit = dense_limit, .history = 4});
    Bfgs resumed = start;
    while (!resumed.finished()) {
      const Numbers saved = resumed.save();
      resumed = Bfgs();
      resumed.restore(saved);
      resumed.iterate(rosenbrock);
    }
    Numbers saved = resumed.save();
    EXPECT_EQ(saved, minimized(start, rosenbrock).save());
    saved.resize(saved.size() / 2);
    EXPECT_THROW(resumed.restore(saved), Error);
  }
}

}  // namespace
}  // namespace hsde
