#include <gtest/gtest.h>

#include "joint_gaussian.hpp"
#include "linear/backward_filter.hpp"
#include "random_systems.hpp"

namespace hsde {
namespace {

Matrix covariance_of(const Conditional& law) {
  return product(law.root, law.root.transpose());
}

void expect_smoothed(const LinearSystem& system, const std::vector<TrialRows>& trials,
                     const InputTrack* track, double tolerance) {
  std::vector<Stretch> stretches;
  std::vector<JointGaussian> joints;
  for (const TrialRows& trial : trials) {
    stretches.push_back(Stretch::fitted_rows(trial));
    joints.emplace_back(system, trial, track);
  }
  const Schedule schedule(stretches, system.input_matrix.cols());
  BackwardFilter filter(system, schedule);
  for (const Cohort& cohort : schedule.cohorts) {
    const auto check = [&](Index row, const Conditional& law) {
      for (Index member = 0; member < cohort.size(); ++member) {
        const JointGaussian& joint = joints[cohort.members[member]];
        const Matrix expected = joint.covariance(row, row);
        EXPECT_LT((law.offsets.col(member) - joint.mean(row)).norm(),
                  tolerance * (1 + joint.mean(row).norm()));
        EXPECT_LT((covariance_of(law) - expected).norm(), tolerance * expected.norm() + 1e-14);
      }
    };
    filter.smooth(cohort,
                  Conditional::law({system.initial_mean, system.initial_covariance}, cohort.size()),
                  Evidence::none(system.drift.rows(), cohort.size()), check);
  }
}

TEST(Smoother, MatchesTheJointGaussian) {
  for (unsigned seed = 0; seed < 18; ++seed) {
    SCOPED_TRACE(seed);
    RandomSystems random(seed);
    const Index channels = 1 + seed % 4, inputs = seed % 3;
    LinearSystem system = random.system(1 + seed % 5, channels, inputs);
    if (seed % 7 == 6) system.diffusion.setZero();
    const InputTrack track = random.track(inputs, 60, seed % 2 == 0);
    const InputTrack* const known = inputs > 0 ? &track : nullptr;
    const Units units = plain_units(inputs);
    std::vector<TrialRows> trials;
    for (const Index rows : {12, 1, 7, 7}) {
      trials.push_back(random.trial(rows, channels, rows != 7));
      trials.back().forcing = {known, 0, units};
    }
    expect_smoothed(system, trials, known, 1e-10);
  }
}

TEST(Smoother, TakesPreciseRowsOfASmoothChain) {
  LinearSystem system = LinearSystem::zero(3, 1, 0);
  system.drift << 0, 0.1, 0, -0.1, 0, 0.1, 0, -0.1, -0.1;
  system.diffusion(2, 2) = 0.2;
  system.readout(0, 0) = 1;
  system.noise(0, 0) = 1e-12;
  system.initial_covariance = 100 * Matrix::Identity(3, 3);
  std::vector<TrialRows> trials{RandomSystems(1).trial(25, 1, false)};
  for (Index row = 0; row < 25; ++row) trials[0].values(row) = std::sin(trials[0].time[row] / 9);
  expect_smoothed(system, trials, nullptr, 1e-7);
}

TEST(Smoother, ElementsOfStretchesJoinToThatOfTheTrial) {
  RandomSystems random(2);
  const LinearSystem system = random.system(4, 2, 0);
  const TrialRows trial = random.trial(14, 2, true);
  ScanElement joined{Evidence::none(0, 1),
                     Conditional::law({system.initial_mean, system.initial_covariance}, 1)};
  for (const Range rows : {Range{0, 1}, Range{1, 8}, Range{8, 14}}) {
    const Stretch stretch{
        std::span(trial.time).subspan(rows.begin, rows.size() + (rows.end < 14 ? 1 : 0)),
        view_of(trial.values).middle_rows(rows),
        {},
        rows.begin == 0};
    const Schedule schedule(std::span(&stretch, 1), 0);
    joined = join(joined, BackwardFilter(system, schedule).element(schedule.cohorts[0]));
  }
  const JointGaussian joint(system, trial, nullptr);
  EXPECT_TRUE(joined.next.offsets.isApprox(joint.mean(13), 1e-10));
  EXPECT_TRUE(covariance_of(joined.next).isApprox(joint.covariance(13, 13), 1e-10));
}

TEST(Smoother, RootsKeepSmallVariances) {
  RandomSystems random(3);
  for (Index rank = 0; rank <= 6; ++rank) {
    const Vector scale = (12 * random.matrix(6, 1)).array().exp();
    const Matrix unit = random.covariance(6, rank);
    const Matrix root = scale.cwiseInverse().asDiagonal() *
                        semidefinite_root(scale.asDiagonal() * unit * scale.asDiagonal());
    EXPECT_LE((product(root, root.transpose()) - unit).norm(), 1e-13 * unit.norm());
  }
}

}  // namespace
}  // namespace hsde
