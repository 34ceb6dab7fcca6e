#include "linear/linear_paths.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "joint_gaussian.hpp"
#include "random_systems.hpp"

namespace hsde {
namespace {

Vector lane_states(const LinearPaths& paths, Index lane) {
  Vector x(paths.states().rows);
  for (Index k = 0; k < x.size(); ++k) x(k) = paths.states()(k)[lane];
  return x;
}

void start_at(LinearPaths& paths, const Vector& x, const Forcing& forcing) {
  const Batch<double> states(x.size());
  for (Index k = 0; k < x.size(); ++k) states(k) = x(k);
  paths.start(states, forcing);
}

TEST(LinearPaths, HaveTheExactMoments) {
  for (const bool held : {true, false}) {
    RandomSystems random(held ? 1 : 2);
    LinearSystem system = random.system(3, 1, 2);
    system.initial_covariance.setZero();
    const InputTrack track = random.track(2, 10, held);
    const Units units = plain_units(2);
    const JointGaussian joint(system, {0, "", 0, {0, 0.4, 4}, Matrix(3, 1)}, &track);

    LinearPaths paths(system);
    const auto walk = [&](Index batch, double sign) {
      Draws<double> draws{9};
      std::iota(draws.unit.begin(), draws.unit.end(), batch * lanes<double>);
      start_at(paths, system.initial_mean, {&track, 0, units});
      paths.advance(0, 0.4, draws, sign);
      ++draws.step;
      paths.advance(0.4, 3.6, draws, sign);
    };
    walk(0, 1);
    const Vector one = lane_states(paths, 0);
    walk(0, -1);
    EXPECT_LT(((one + lane_states(paths, 0)) / 2 - joint.mean(2)).norm(), 1e-12);

    constexpr Index count = 16'000;
    Matrix errors(count, 3);
    for (Index path = 0; path < count; ++path) {
      if (path % lanes<double> == 0) walk(path / lanes<double>, 1);
      errors.row(path) = lane_states(paths, path % lanes<double>) - joint.mean(2);
    }
    EXPECT_TRUE(joint.covariance(2, 2).isApprox(product(errors.transpose(), errors) / count, 0.04));
  }
}

TEST(LinearPaths, DoNotDependOnTheirNeighbours) {
  RandomSystems random(3);
  const LinearSystem system = random.system(4, 1, 1);
  const InputTrack track = random.track(1, 30, false);
  const Units units = plain_units(1);
  LinearPaths paths(system);
  Pack<double> time = 0, interval = 0;
  for (Index lane = 1; lane < lanes<double>; ++lane) {
    time.set(lane, 5 * random.uniform());
    interval.set(lane, lane % 2 == 0 ? 0.3 : 2.5);
  }
  start_at(paths, system.initial_mean, {&track, 0, units});
  paths.advance(time, interval, {});
  EXPECT_EQ(lane_states(paths, 0), system.initial_mean);
  for (Index lane = 0; lane < lanes<double>; ++lane) {
    LinearPaths alone(system);
    start_at(alone, system.initial_mean, {&track, 0, units});
    alone.advance(time[lane], interval[lane], {});
    EXPECT_EQ(lane_states(alone, 0), lane_states(paths, lane));
  }
}

TEST(LinearPaths, ThatDivergeStayNaN) {
  LinearSystem system = RandomSystems(4).system(2, 1, 0);
  system.drift = Matrix::Identity(2, 2);
  LinearPaths paths(system);
  start_at(paths, system.initial_mean, {});
  Pack<double> interval = 1;
  interval.set(1, 900);
  paths.advance(0, interval, {});
  paths.advance(interval, 1, {0, 1});
  EXPECT_TRUE(lane_states(paths, 0).allFinite());
  EXPECT_TRUE(lane_states(paths, 1).array().isNaN().all());
}

}  // namespace
}  // namespace hsde
