#include "linear/kalman.hpp"

#include <gtest/gtest.h>

#include <array>

#include "joint_gaussian.hpp"
#include "random_systems.hpp"

namespace hsde {
namespace {

Numbers flattened(const LinearSystem& system) {
  Numbers all;
  for_each_array(system, [&](auto part) { all.insert(all.end(), part.begin(), part.end()); });
  return all;
}

void clear_outside_blocks(LinearSystem& system) {
  Index first = 0;
  for (const Index size : system.blocks) {
    for (Matrix* matrix : {&system.drift, &system.diffusion}) {
      matrix->block(first, 0, size, first).setZero();
      matrix->block(0, first, first, size).setZero();
    }
    first += size;
  }
}

/// Central differences along a random direction in each matrix and vector.
void expect_gradient(KalmanLikelihood& likelihood, const LinearSystem& system, double step = 1e-5,
                     double tolerance = 1e-6) {
  LinearSystem gradient;
  const double loss = likelihood.evaluate(system, &gradient);
  EXPECT_EQ(loss, likelihood.evaluate(system, nullptr));
  LinearSystem direction = RandomSystems(7).system(system.drift.rows(), system.readout.rows(),
                                                   system.input_matrix.cols());
  direction.blocks = system.blocks;
  clear_outside_blocks(direction);
  const Numbers along = flattened(direction), slopes = flattened(gradient);
  Index first = 0, array = 0;
  for_each_array(system, [&](auto part) {
    const Range entries{first, first + std::ssize(part)};
    const auto moved = [&](double length) {
      LinearSystem other = system;
      Index at = 0;
      for_each_array(other, [&](auto values) {
        for (double& value : values) {
          if (entries.contains(at)) value += length * along[at];
          ++at;
        }
      });
      return likelihood.evaluate(other, nullptr);
    };
    double slope = 0;
    for (Index i = entries.begin; i < entries.end; ++i) slope += slopes[i] * along[i];
    EXPECT_NEAR((moved(step) - moved(-step)) / (2 * step), slope,
                tolerance * (1 + std::abs(slope) + 0.01 * std::abs(loss)))
        << "array " << array;
    first = entries.end;
    ++array;
  });
}

void expect_joint(const LinearSystem& system, const std::vector<TrialRows>& trials,
                  const InputTrack* track = nullptr, double tolerance = 1e-11) {
  KalmanLikelihood likelihood(trials, system.input_matrix.cols());
  const std::vector<Matrix> innovations = likelihood.innovations(system);
  double loss = 0;
  for (std::size_t n = 0; n < trials.size(); ++n) {
    const JointGaussian joint(system, trials[n], track);
    loss += joint.loss;
    for_each_entry(view_of(innovations[n]), [&](Index row, Index d) {
      const double expected = joint.innovations(row, d);
      ASSERT_EQ(std::isnan(innovations[n](row, d)), std::isnan(expected));
      if (std::isnan(expected)) return;
      ASSERT_NEAR(innovations[n](row, d), expected, 100 * tolerance * (1 + std::abs(expected)));
    });
  }
  EXPECT_NEAR(likelihood.evaluate(system, nullptr), loss, tolerance * (1 + std::abs(loss)));
}

TEST(Kalman, MatchesTheJointGaussianAndItsDifferences) {
  for (unsigned seed = 0; seed < 36; ++seed) {
    SCOPED_TRACE(seed);
    RandomSystems random(seed);
    const Index states = 1 + seed % 7, channels = 1 + seed % 5, inputs = seed % 3;
    const LinearSystem system = random.system(states, channels, inputs);
    const InputTrack track = random.track(inputs, 60, seed % 2 == 0);
    const InputTrack* const known = inputs > 0 ? &track : nullptr;
    const Units units = plain_units(inputs);
    std::vector<TrialRows> trials;
    for (const Index rows : {12, 1, 9, 9, 5}) {
      trials.push_back(random.trial(rows, channels, rows != 9));
      trials.back().forcing = {known, 0, units};
    }
    trials[0].fitted = 10;
    trials[4].fitted = 0;
    expect_joint(system, trials, known);
    KalmanLikelihood likelihood(trials, inputs);
    expect_gradient(likelihood, system);
  }
}

TEST(Kalman, TheSteadyStateIsExact) {
  for (const Index count : {1, 2, 5}) {
    RandomSystems random(count);
    const Index inputs = count == 2 ? 1 : 0;
    LinearSystem system = random.system(2, 1, inputs);
    system.drift.diagonal().array() -= 0.7;
    const InputTrack track = random.track(inputs, 100, false);
    const Units units = plain_units(inputs);
    std::vector<TrialRows> trials;
    for (Index n = 0; n < count; ++n) {
      trials.push_back(random.trial(90, 1, false));
      trials.back().values(45, 0) = NAN;
      if (inputs > 0) trials.back().forcing = {&track, 0, units};
    }
    expect_joint(system, trials, inputs > 0 ? &track : nullptr);
    KalmanLikelihood likelihood(trials, inputs);
    expect_gradient(likelihood, system);
  }
}

TEST(Kalman, BlocksChangeNothingInsideThem) {
  RandomSystems random(3);
  LinearSystem system = random.system(17, 2, 1);
  system.blocks = {1, 2, 6, 2, 2, 3, 1};
  clear_outside_blocks(system);
  const InputTrack track = random.track(1, 99, false);
  const Units units = plain_units(1);
  std::vector<TrialRows> trials{random.trial(30, 2, true), random.trial(130, 2, false)};
  for (TrialRows& trial : trials) trial.forcing = {&track, 0, units};
  KalmanLikelihood likelihood(trials, 1);
  LinearSystem dense = system, gradient, expected;
  dense.blocks.clear();
  expect_gradient(likelihood, dense, 1e-6, 1e-5);  // the blocks are found, but all is wanted
  dense.drift(0, 16) = 1e-30;
  EXPECT_NEAR(likelihood.evaluate(system, &gradient), likelihood.evaluate(dense, &expected), 1e-9);
  expected.blocks = system.blocks;
  clear_outside_blocks(expected);
  EXPECT_TRUE(as_vector(flattened(gradient)).isApprox(as_vector(flattened(expected)), 1e-10));
}

TEST(Kalman, TakesSingularAndStiffDrifts) {
  RandomSystems random(4);
  const std::vector<TrialRows> trials{random.trial(20, 2, true)};
  KalmanLikelihood likelihood(trials, 0);
  LinearSystem system = random.system(3, 2, 0);
  system.drift.setZero();
  for (const double coupling : {0, 1}) {
    system.drift(0, 1) = coupling;
    expect_joint(system, trials);
    expect_gradient(likelihood, system, 1e-6, 1e-5);
  }
  system.drift.row(2) << 3e3, 0, -1e6;
  system.diffusion(2, 2) += 1e6;
  system.drift(1, 1) = -1e-3;
  expect_joint(system, trials);
  expect_gradient(likelihood, system, 1e-6, 1e-5);
}

// With no diffusion the rows are a regression on the first state, whose likelihood is known.
TEST(Kalman, TakesNearlyNoiseFreeRowsAndABroadInitialLaw) {
  using Dense = JointGaussian::Dense;
  constexpr Index rows = 40;
  constexpr double noise = 1e-12;
  for (const Index channels : {1, 7}) {
    RandomSystems random(channels);
    LinearSystem system = LinearSystem::zero(5, channels, 0);
    const std::array<long double, 2> rates{0.375, 2.75};
    for (const Index n : {0, 1}) {
      system.drift(2 * n + 1, 2 * n) = -(system.drift(2 * n, 2 * n + 1) = rates[n]);
    }
    system.readout = random.matrix(channels, 5);
    system.noise.diagonal().setConstant(noise);
    system.initial_covariance.diagonal() << 1, 1, 1, 1, 1e7;

    std::vector<TrialRows> trials{random.trial(rows, channels, false)};
    const Dense first = random.matrix(5, 1).cast<long double>();
    Dense table = Dense::Zero(rows * channels + 5, 6);  // whitened [regressors | values]
    for (Index row = 0; row < rows; ++row) {
      Dense turn = Dense::Identity(5, 5);
      trials[0].time[row] = static_cast<double>(row);
      for (const Index n : {0, 1}) {
        const long double c = std::cos(rates[n] * row), s = std::sin(rates[n] * row);
        turn.block(2 * n, 2 * n, 2, 2) << c, s, -s, c;
      }
      const Dense seen = system.readout.cast<long double>().lazyProduct(turn);
      for (Index d = 0; d < channels; ++d) {
        const double value = trials[0].values(row, d) =
            static_cast<double>(seen.row(d).dot(first.col(0))) + 1e-6 * trials[0].values(row, d);
        table.row(row * channels + d) << seen.row(d), value;
      }
    }
    table /= std::sqrt(static_cast<long double>(noise));
    long double loss = std::log(2 * std::numbers::pi * noise) * rows * channels / 2;
    for (Index k = 0; k < 5; ++k) {
      const double sd = std::sqrt(system.initial_covariance(k, k));
      table(rows * channels + k, k) = 1 / sd;
      loss += std::log(sd * table.col(k).norm());
      table.col(k).normalize();
      for (Index j = k + 1; j < 6; ++j)
        table.col(j) -= table.col(k).dot(table.col(j)) * table.col(k);
    }
    loss += table.col(5).squaredNorm() / 2;

    KalmanLikelihood likelihood(trials, 0);
    LinearSystem gradient;
    EXPECT_NEAR(likelihood.evaluate(system, &gradient), static_cast<double>(loss), 1e-6);
    const auto with_noise = [&](double factor) {
      LinearSystem other = system;
      other.noise *= factor;
      return likelihood.evaluate(other, nullptr);
    };
    EXPECT_NEAR(noise * gradient.noise.trace(), (with_noise(1.001) - with_noise(0.999)) / 2e-3,
                1e-3);
  }
}

TEST(Kalman, RootsTakeMissingCellsAndCorrelatedNoise) {
  RandomSystems random(8);
  LinearSystem system = random.system(3, 4, 0);
  system.initial_covariance *= 1e9;
  const std::vector<TrialRows> trials{random.trial(12, 4, true), random.trial(12, 4, true)};
  expect_joint(system, trials, nullptr, 1e-9);
  KalmanLikelihood likelihood(trials, 0);
  expect_gradient(likelihood, system, 1e-5, 1e-4);
}

TEST(Kalman, CheckpointsLeaveTheGradientExact) {
  RandomSystems random(5);
  const LinearSystem system = random.system(2, 1, 0);
  std::vector<TrialRows> trials{random.trial(70'000, 1, false)};
  for (Index row = 0; row < 70'000; row += 997) trials[0].values(row, 0) = NAN;
  KalmanLikelihood likelihood(trials, 0);
  expect_gradient(likelihood, system, 1e-5, 1e-6);
}

TEST(Kalman, ABreakdownIsInfiniteAndLeavesNoTrace) {
  RandomSystems random(6);
  const std::vector<TrialRows> trials{random.trial(40, 2, true)};
  const LinearSystem system = random.system(3, 2, 0);
  KalmanLikelihood likelihood(trials, 0);
  LinearSystem first, again;
  const double loss = likelihood.evaluate(system, &first);
  for (int fault = 0; fault < 5; ++fault) {
    LinearSystem broken = system;
    if (fault == 0) broken.drift(0, 0) = NAN;
    if (fault == 1) broken.drift(0, 0) = 1e4;
    if (fault == 2) broken.noise *= -1e3;
    if (fault == 3) broken.diffusion(1, 1) = HUGE_VAL;
    if (fault == 4) broken.offset(0) = NAN;
    EXPECT_EQ(likelihood.evaluate(broken, &again), HUGE_VAL) << fault;
    EXPECT_EQ(likelihood.evaluate(system, &again), loss);
    EXPECT_EQ(flattened(first), flattened(again));
  }
}

}  // namespace
}  // namespace hsde
