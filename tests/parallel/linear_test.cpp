#include <cmath>
#include <numbers>

#include "linear/distributed_likelihood.hpp"
#include "linear/kalman.hpp"
#include "linear/linear_fit.hpp"
#include "linear/linear_paths.hpp"
#include "linear/smoother.hpp"
#include "parallel/ranks.hpp"
#include "unit/linear/joint_gaussian.hpp"
#include "unit/linear/linear_models.hpp"
#include "unit/linear/random_systems.hpp"

namespace hsde {
namespace {

using Linear = RanksTest;

/// Each rank passes an even share of the rows. All trials have the inputs `track`, if it has any.
Dataset dataset_of(const Communicator& comm, const std::vector<TrialRows>& trials,
                   const InputTrack& track = {}) {
  Series block;
  for (Index d = 0; d < trials[0].values.cols(); ++d) block.channels.push_back(std::to_string(d));
  Index total = 0, at = 0;
  for (const TrialRows& trial : trials) total += trial.size();
  for (Index n = 0; n < std::ssize(trials); ++n) {
    block.trials.push_back(std::to_string(n));
    for (Index row = 0; row < trials[n].size(); ++row) {
      if (!comm.local_range(total).contains(at++)) continue;
      block.trial.push_back(n);
      block.time.push_back(trials[n].time[row]);
      for (const double value : trials[n].values.row(row)) block.values.push_back(value);
    }
  }
  DataOptions options;
  options.inputs.interpolation = track.held ? "hold" : "linear";
  const Notify ignore = [](const std::string&) {};
  const auto add_inputs = [&](bool, Inputs& inputs) {
    if (track.values.empty()) return;
    Series known;
    known.inputs = {"u"};
    known.time = track.time;
    known.input_values = track.values;
    inputs.add(known, "the test", options, ignore);
  };
  return {comm, std::move(block), options, ignore, add_inputs};
}

/// With no blank rows, which a Dataset drops.
std::vector<TrialRows> ragged_rows(RandomSystems& random, const std::vector<Index>& sizes) {
  std::vector<TrialRows> trials;
  for (const Index rows : sizes) {
    trials.push_back(random.trial(rows, 2, rows % 10 != 0));
    for (auto row : trials.back().values.rowwise()) {
      if (row.array().isNaN().all()) row(0) = 0.3;
    }
  }
  return trials;
}

Units units_of(Index states, Index channels, Index inputs) {
  const auto plain = [](Index size) { return Standardization{Numbers(size, 0), Numbers(size, 1)}; };
  return {1, plain(channels), plain(states), plain(inputs)};
}

Vector all_entries(const LinearSystem& system) {
  Numbers all;
  for_each_array(system, [&](auto part) { all.insert(all.end(), part.begin(), part.end()); });
  return as_vector(all);
}

/// Rows one gap apart, drawn from `system`.
std::vector<TrialRows> simulated_rows(const LinearSystem& system, Index count, Index rows) {
  const Index states = system.drift.rows(), channels = system.readout.rows();
  const Matrix noise_root = covariance_root(system.noise);
  const Batch<double> first(states), noise(channels);
  LinearPaths paths(system);
  std::vector<TrialRows> trials(count, {0, "", rows, {}, Matrix(rows, channels)});
  Draws<double> draws{3};
  for (TrialRows& trial : trials) {
    draws.normal(Purpose::initial_state, 0, first);
    paths.start(first, {});
    for (Index row = 0; row < rows; ++row, ++draws.step) {
      trial.time.push_back(static_cast<double>(row));
      draws.normal(Purpose::scoring, 0, noise);
      for (Index d = 0; d < channels; ++d) {
        double& value = trial.values(row, d) = system.readout_offset(d);
        for (Index k = 0; k < states; ++k) value += system.readout(d, k) * paths.states()(k)[0];
        for (Index j = 0; j <= d; ++j) value += noise_root(d, j) * noise(j)[0];
      }
      paths.advance(0, 1, draws);
    }
  }
  return trials;
}

/// One sensor of a damped oscillator.
LinearSystem sensed_oscillator(double damping, double noise) {
  LinearSystem system = LinearSystem::zero(2, 1, 0);
  system.drift << 0, 0.9, -0.9, -damping;
  system.diffusion(1, 1) = 2 * damping;
  system.readout(0, 0) = 1;
  system.noise(0, 0) = noise * noise;
  system.initial_covariance.setIdentity();
  return system;
}

const std::vector<std::vector<Index>> trial_sizes{
    {23}, {1}, {2}, {3, 19}, {8, 1, 9, 4}, {10, 10, 10, 10, 10}, {6, 6, 6}};

void expect_serial_likelihood(const Dataset& data, const LinearSystem& system, double tolerance) {
  const Units units = units_of(0, system.readout.rows(), system.input_matrix.cols());
  const auto trials = fetch_trials(data, units, {0, std::ssize(data.timeline().trials)});
  LinearSystem gradient, expected;
  const double loss = KalmanLikelihood(trials, units.inputs.size()).evaluate(system, &expected);
  DistributedLikelihood shared(data, units);
  EXPECT_NEAR(shared.evaluate(system, nullptr), loss, tolerance * std::abs(loss));
  EXPECT_NEAR(shared.evaluate(system, &gradient), loss, tolerance * std::abs(loss));
  EXPECT_LT((all_entries(gradient) - all_entries(expected)).norm(),
            100 * tolerance * all_entries(expected).norm());

  LinearSystem broken = system, again;
  broken.noise(0, 0) = NAN;
  EXPECT_EQ(shared.evaluate(broken, &again), HUGE_VAL);
  shared.evaluate(system, &again);
  EXPECT_EQ(all_entries(again), all_entries(gradient));
}

TEST_F(Linear, LikelihoodIsThatOfOneRank) {
  for (unsigned n = 0; n < 3 * trial_sizes.size(); ++n) {
    SCOPED_TRACE(n);
    RandomSystems random(n);
    const Index inputs = n % 3 == 0 ? 0 : 1;
    const auto trials = ragged_rows(random, trial_sizes[n / 3]);
    const Dataset data = dataset_of(world, trials, random.track(inputs, 80, n % 3 == 1));
    expect_serial_likelihood(data, random.system(1 + n % 5, 2, inputs), 1e-12);
  }
}

TEST_F(Linear, LikelihoodOfALongTrialIsThatOfOneRank) {
  for (const auto& [damping, noise] : {std::pair(0.1, 0.3), {0, 0.3}, {0.01, 1e-6}, {0, 1e-6}}) {
    SCOPED_TRACE(testing::Message() << damping << " " << noise);
    const LinearSystem system = sensed_oscillator(damping, noise);
    expect_serial_likelihood(dataset_of(world, simulated_rows(system, 1, 3000)), system,
                             noise < 1e-3 ? 1e-7 : 1e-12);
  }
}

TEST_F(Linear, LikelihoodLeavesOutHeldOutRows) {
  RandomSystems random(1);
  const Dataset all = dataset_of(world, ragged_rows(random, {15, 7, 21}));
  std::vector<Trial> trials = all.timeline().trials;
  trials[0].held_out.begin = trials[0].fitted.end -= 4;
  trials[1].held_out.begin = trials[1].fitted.end = trials[1].fitted.begin;
  const Dataset data = all.with_trials(trials);
  const LinearSystem system = random.system(3, 2, 0);
  expect_serial_likelihood(data, system, 1e-12);
  EXPECT_EQ(world.concatenate(smooth(system, units_of(3, 2, 0), data).trial).back(), 1);
}

TEST_F(Linear, TableIsTheJointGaussians) {
  for (unsigned n = 0; n < trial_sizes.size(); ++n) {
    RandomSystems random(n);
    const auto trials = ragged_rows(random, trial_sizes[n]);
    const InputTrack track = random.track(1, 80, n % 2 == 0);
    const LinearSystem system = random.system(3, 2, 1);
    Units units = units_of(3, 2, 1);
    units.states = {{1, 2, 3}, {4, 5, 6}};
    const PosteriorTable table = smooth(system, units, dataset_of(world, trials, track));

    PosteriorTable expected;
    for (Index trial = 0; trial < std::ssize(trials); ++trial) {
      const JointGaussian joint(system, trials[trial], &track);
      for (Index row = 0; row < trials[trial].size(); ++row) {
        if (row > 0 && trials[trial].time[row] == expected.time.back()) continue;
        expected.trial.push_back(trial);
        expected.time.push_back(trials[trial].time[row]);
        const Matrix covariance = joint.covariance(row, row);
        for (Index k = 0; k < 3; ++k) {
          expected.state_mean.push_back(units.states.to_user(k, joint.mean(row)(k)));
          expected.state_sd.push_back(units.states.scale[k] * std::sqrt(covariance(k, k)));
        }
        for (Index d = 0; d < 2; ++d) {
          const Vector c = system.readout.row(d);
          expected.signal_mean.push_back(c.dot(joint.mean(row)) + system.readout_offset(d));
          expected.signal_sd.push_back(std::sqrt(c.dot(covariance.lazyProduct(c))));
        }
      }
    }
    ASSERT_EQ(world.concatenate(table.trial), expected.trial);
    for (const auto column :
         {&PosteriorTable::time, &PosteriorTable::state_mean, &PosteriorTable::state_sd,
          &PosteriorTable::signal_mean, &PosteriorTable::signal_sd}) {
      const Numbers all = world.concatenate(table.*column);
      EXPECT_LT((as_vector(all) - as_vector(expected.*column)).norm(), 1e-9);
    }
  }
}

/// With a blank row in each gap, and one after the last row.
TrialRows with_rows_between(const TrialRows& trial) {
  TrialRows finer{0, "", 2 * trial.size(), {}, Matrix::Constant(2 * trial.size(), 2, NAN)};
  for (Index row = 0; row < trial.size(); ++row) {
    const double next = row + 1 < trial.size() ? trial.time[row + 1] : trial.time[row] + 4;
    finer.time.insert(finer.time.end(), {trial.time[row], std::lerp(trial.time[row], next, 0.3)});
    finer.values.row(2 * row) = trial.values.row(row);
  }
  return finer;
}

TEST_F(Linear, PosteriorAtAnyTimesIsTheJointGaussians) {
  for (unsigned n = 0; n < trial_sizes.size(); ++n) {
    RandomSystems random(n);
    const auto trials = ragged_rows(random, trial_sizes[n]);
    const InputTrack track = random.track(1, 80, n % 2 == 0);
    const LinearSystem system = random.system(3, 2, 1);
    std::vector<TrialTime> points;
    std::vector<Gaussian> expected;
    for (Index trial = std::ssize(trials) - 1; trial >= 0 && world.rank() != 1; --trial) {
      const TrialRows finer = with_rows_between(trials[trial]);
      const JointGaussian joint(system, finer, &track);
      for (Index row = finer.size() - 1; row >= 0; row -= 1 + world.rank()) {
        points.push_back({trial, finer.time[row]});
        expected.push_back({joint.mean(row), joint.covariance(row, row)});
      }
    }
    const auto laws =
        smooth_at(system, units_of(3, 2, 1), dataset_of(world, trials, track), points);
    for (std::size_t i = 0; i < points.size(); ++i) {
      EXPECT_LT((laws[i].mean - expected[i].mean).norm(), 1e-10);
      EXPECT_LT((laws[i].covariance - expected[i].covariance).norm(), 1e-10);
    }
  }
}

/// [count, times * K], from all ranks.
Matrix posterior_draws(const LinearSystem& system, const Dataset& data, Index trial, Index count,
                       const Numbers& times) {
  const Index states = system.drift.rows();
  const Range paths = data.comm().local_range(count);
  Matrix drawn = Matrix::Zero(count, std::ssize(times) * states);
  const auto take = [&](Index first, Index record, ConstLanes<double> x) {
    for (Index path = first; path < std::min(first + lanes<double>, paths.end); ++path) {
      for (Index k = 0; k < states; ++k) drawn(path, record * states + k) = x(k)[path - first];
    }
  };
  draw_posterior(system, units_of(states, system.readout.rows(), system.input_matrix.cols()), data,
                 trial, paths, times, 11, take);
  data.comm().reduce(entries_of(drawn));
  return drawn;
}

TEST_F(Linear, DrawsHaveThePosteriorsMomentsOnAnyRanks) {
  RandomSystems random(5);
  const auto trials = ragged_rows(random, {4, 9});
  const InputTrack track = random.track(1, 80, false);
  const LinearSystem system = random.system(2, 2, 1);
  const TrialRows finer = with_rows_between(trials[1]);
  const JointGaussian joint(system, finer, &track);
  const std::vector<Index> rows{0, 3, 4, 4, 5, 17};
  Numbers times;
  for (const Index row : rows) times.push_back(finer.time[row]);
  constexpr Index count = 20'001;
  const Matrix drawn = posterior_draws(system, dataset_of(world, trials, track), 1, count, times);

  const Matrix centred = drawn.rowwise() - drawn.colwise().mean();
  const Matrix covariance = product(centred.transpose(), centred) / count;
  const double error = 4.5 / std::sqrt(count);
  for_each_entry(view_of(covariance), [&](Index i, Index j) {
    EXPECT_NEAR(drawn.col(i).mean(), joint.mean(rows[i / 2])(i % 2),
                error * std::sqrt(covariance(i, i)));
    EXPECT_NEAR(covariance(i, j), joint.covariance(rows[i / 2], rows[j / 2])(i % 2, j % 2),
                error * std::sqrt(2 * covariance(i, i) * covariance(j, j)));
  });
  on_ranks(1, [&](MPI_Comm part) {
    const Communicator alone(part);
    EXPECT_EQ(posterior_draws(system, dataset_of(alone, trials, track), 1, count, times), drawn);
  });
}

TEST_F(Linear, PosteriorOfATrialOfManyChunksIsThatOfItsWindows) {
  constexpr Index rows = 110'000, half = 200;
  const LinearSystem system = sensed_oscillator(0.5, 1e-5);
  const auto trials = simulated_rows(system, 1, rows);
  const Dataset data = dataset_of(world, trials);
  Numbers times;
  std::vector<TrialTime> points;
  for (Index row = half; row + half < rows; row += 10'960) {
    times.push_back(trials[0].time[row]);
    points.push_back({0, times.back()});
  }
  const auto laws = smooth_at(system, units_of(2, 1, 0), data, points);
  const Matrix drawn = posterior_draws(system, data, 0, 5, times);
  for (Index n = 0; n < std::ssize(times); ++n) {
    const auto row = static_cast<Index>(times[n]);
    const TrialRows window{0, "", 2 * half, Numbers(&trials[0].time[0], &trials[0].time[2 * half]),
                           trials[0].values.middleRows(row - half, 2 * half)};
    const TrialTime middle{0, half};
    const Gaussian expected =
        smooth_at(system, units_of(2, 1, 0), dataset_of(world, {window}), std::span(&middle, 1))[0];
    EXPECT_TRUE(laws[n].mean.isApprox(expected.mean, 1e-8));
    EXPECT_TRUE(laws[n].covariance.isApprox(expected.covariance, 1e-8));
    for (Index k = 0; k < 2; ++k) {
      EXPECT_LT((drawn.col(2 * n + k).array() - expected.mean(k)).abs().maxCoeff(),
                5 * std::sqrt(expected.covariance(k, k)));
    }
  }
}

double finish(LinearFit& fit) {
  double loss = HUGE_VAL;
  while (!fit.finished()) loss = fit.step();
  EXPECT_TRUE(fit.converged());
  return loss;
}

// With no drift, no diffusion and a known first state, the rows are independent.
TEST_F(Linear, FitFindsTheSampleVarianceInTheUsersUnits) {
  LinearSystem system = LinearSystem::zero(1, 1, 0);
  system.noise(0, 0) = 49;
  for (const Index rows : {300, 9000}) {
    const auto trials = simulated_rows(system, 1, rows);
    const Dataset data = dataset_of(world, trials);
    DataMoments moments = plain_moments(1, 0);
    moments.channels.scale = {5};
    const auto model = linear_model(
        {1, false, false, {"drift", "diffusion", "initial", "observation.matrix"}}, moments);
    set_system(*model, system);
    LinearFit fit(*model, data);
    const double loss = finish(fit);
    const auto values = trials[0].values.array();
    const double variance = (values - values.mean()).square().mean();
    EXPECT_NEAR(loss, rows * (1 + std::log(2 * std::numbers::pi * variance)) / 2, 1e-5);
    EXPECT_NEAR(5 * system_of(*model).readout_offset(0), values.mean(), 1e-3);
  }
}

TEST_F(Linear, FitFindsAHiddenStateAndResumesOnOtherRanks) {
  const LinearSystem truth = sensed_oscillator(0.1, 0.3);
  const auto trials = simulated_rows(truth, 2, 300);
  const Dataset data = dataset_of(world, trials);
  const LinearShape shape{2, true, false, {"initial"}};
  const auto model = linear_model(shape, plain_moments(1, 0));
  LinearFit fit(*model, data);
  for (int step = 0; step < 7; ++step) fit.step();
  const Numbers saved = fit.save();
  const double loss = finish(fit);
  const double true_loss = KalmanLikelihood(trials, 0).evaluate(truth, nullptr);
  EXPECT_LT(loss, true_loss);
  EXPECT_GT(loss, true_loss - 12);
  const Matrix drift = system_of(*model).drift;
  EXPECT_NEAR(drift(0, 0) * drift(1, 1) - drift(0, 1) * drift(1, 0), 0.81, 0.06);
  EXPECT_LT(system_of(*model).diffusion.maxCoeff(), 4);

  const auto resume = [&](const Dataset& rows, double tolerance) {
    const auto other = linear_model(shape, plain_moments(1, 0));
    LinearFit resumed(*other, rows);
    resumed.restore(saved);
    EXPECT_NEAR(finish(resumed), loss, tolerance);
    EXPECT_NE(message_of(Failure::input, [&] { resumed.restore({1, 2}); }), "");
  };
  resume(data, 0);
  on_ranks(1, [&](MPI_Comm part) {
    const Communicator alone(part);
    resume(dataset_of(alone, trials), 1e-4);
  });
}

TEST_F(Linear, FitStopsAtTheFloorsAndKeepsPins) {
  const auto trials = simulated_rows(sensed_oscillator(0, 1e-9), 1, 60);
  const Dataset data = dataset_of(world, trials);
  const auto model = linear_model({2}, plain_moments(1, 0));
  Parameters& parameters = model->parameters;
  const Index pinned = parameters.slot("drift.offset").offset;
  parameters.pin(pinned, 0.125);
  parameters.restore_pins();
  LinearFit fit(*model, data);
  finish(fit);
  EXPECT_EQ(parameters.values()[pinned], 0.125);
  EXPECT_NEAR(system_of(*model).noise(0, 0), 1e-6, 1e-9);
  const Matrix drift = system_of(*model).drift;
  EXPECT_NEAR(drift(0, 0) * drift(1, 1) - drift(0, 1) * drift(1, 0), 0.81, 1e-3);
  EXPECT_LT(system_of(*model).initial_covariance.maxCoeff(), 30);
}

TEST_F(Linear, FitOfAFixedModelOnlyScoresIt) {
  RandomSystems random(2);
  const auto trials = ragged_rows(random, {9, 5});
  const Dataset data = dataset_of(world, trials);
  const auto model = linear_model({2}, plain_moments(2, 0));
  model->parameters.fix_all();
  LinearFit fit(*model, data);
  EXPECT_NEAR(finish(fit), KalmanLikelihood(trials, 0).evaluate(system_of(*model), nullptr), 1e-10);
}

}  // namespace
}  // namespace hsde
