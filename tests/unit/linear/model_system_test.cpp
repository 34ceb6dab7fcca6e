#include "linear/model_system.hpp"

#include <gtest/gtest.h>

#include "filter/gaussian_filter.hpp"
#include "linear/fit_coordinates.hpp"
#include "linear/kalman.hpp"
#include "linear/scale_penalty.hpp"
#include "linear_models.hpp"
#include "random_systems.hpp"

namespace hsde {
namespace {

std::unique_ptr<Model> disturbed_model(const LinearShape& shape, Index channels, Index inputs,
                                       RandomSystems& random) {
  auto model = linear_model(shape, plain_moments(channels, inputs));
  for (double& value : model->parameters.values()) value += 0.6 * random.uniform() - 0.3;
  return model;
}

double gaussian_filter_loss(const Model& model, const TrialRows& trial) {
  ModelKernels<double> kernels(model);
  GaussianFilter filter(kernels);
  Gaussian state = filter.initial();
  return filter.run(state, trial, {0, trial.fitted});
}

TrialRows exposed(TrialRows trial) {
  trial.exposure.resize(trial.size());
  return trial;
}

TEST(ModelSystem, HasTheLikelihoodOfTheGaussianFilter) {
  for (int n = 0; n < 8; ++n) {
    RandomSystems random(n);
    const Index inputs = n / 4;
    const auto model = disturbed_model({3, n % 2 == 0, n / 2 % 2 == 0}, 2, inputs, random);
    const InputTrack track = random.track(inputs, 60, true);
    std::vector<TrialRows> trials{exposed(random.trial(20, 2, true))};
    if (inputs > 0) trials[0].forcing = {&track, 0, model->units};
    EXPECT_NEAR(KalmanLikelihood(trials, inputs).evaluate(system_of(*model), nullptr),
                gaussian_filter_loss(*model, trials[0]), 1e-8);
  }
}

TEST(ModelSystem, HasTheGradientOfItsDifferences) {
  for (int n = 0; n < 4; ++n) {
    RandomSystems random(n);
    const auto model = disturbed_model({3, n % 2 == 0, n / 2 == 0}, 2, 1, random);
    const InputTrack track = random.track(1, 60, false);
    std::vector<TrialRows> trials{random.trial(15, 2, true)};
    trials[0].forcing = {&track, 0, model->units};
    KalmanLikelihood likelihood(trials, 1);
    LinearSystem by_system;
    likelihood.evaluate(system_of(*model), &by_system);
    Numbers gradient(model->parameters.size());
    SystemLayout(*model).read_adjoint(model->parameters.values(), by_system, gradient);
    for (Index i = 0; i < model->parameters.size(); ++i) {
      const auto moved = [&](double step) {
        model->parameters.values()[i] += step;
        const double loss = likelihood.evaluate(system_of(*model), nullptr);
        model->parameters.values()[i] -= step;
        return loss;
      };
      EXPECT_NEAR(gradient[i], (moved(1e-5) - moved(-1e-5)) / 2e-5,
                  1e-6 * (1 + std::abs(gradient[i])));
    }

    as_matrix(model->parameters[model->parameters.slot("drift.matrix")]).diagonal().array() -=
        2;  // stable
    FitCoordinates coordinates(*model, {15, 1, 20});
    const Vector point = coordinates.point_of(model->parameters.values());
    EXPECT_TRUE(as_vector(coordinates.values_at(point))
                    .isApprox(as_matrix(View<double>::dense(model->parameters.values().data(),
                                                            model->parameters.size(), 1))));
    const auto loss = std::bind_front(&KalmanLikelihood::evaluate, &likelihood);
    Vector slopes(point.size()), unused(point.size());
    for (const bool stationary : {false, true}) {
      coordinates.starts_stationary = stationary;
      coordinates.evaluate(loss, 0.7, point, slopes);
      for (Index i = 0; i < point.size(); ++i) {
        const Vector step = 1e-5 * Vector::Unit(point.size(), i);
        const double rise = coordinates.evaluate(loss, 0.7, point + step, unused) -
                            coordinates.evaluate(loss, 0.7, point - step, unused);
        EXPECT_NEAR(slopes(i), rise / 2e-5, 1e-6 * (1 + std::abs(slopes(i))));
      }
    }
  }
}

TEST(ModelSystem, PenalisesOnlyStatesThatGrowLarge) {
  LinearSystem system = LinearSystem::zero(2, 1, 0), gradient = system;
  system.drift << -1, 0, 0, -2;
  system.diffusion << 2, 0, 0, 4 * 2 * std::exp(3);
  EXPECT_EQ(scale_penalty(system, {0}, 50, true, gradient), 0);
  EXPECT_NEAR(scale_penalty(system, {0, 1}, 50, true, gradient), 2 * 3 * 3, 1e-12);
}

TEST(ModelSystem, HasThePenaltyOfTheInitialLaw) {
  RandomSystems random(1);
  for (const std::string fixed : {"drift", "initial.mean", "initial"}) {
    const auto model = disturbed_model({3, false, false, {fixed}}, 2, 0, random);
    ModelKernels<double> kernels(*model);
    Numbers gradient(model->parameters.size()), expected = gradient;
    EXPECT_NEAR(SystemLayout(*model).penalty(model->parameters.values(), gradient),
                kernels.initial.penalty(), 1e-12);
    kernels.flush_gradient(expected);
    EXPECT_LT((as_vector(gradient) - as_vector(expected)).norm(), 1e-12);
  }
}

TEST(ModelSystem, TakesASystemWithASingularDiffusion) {
  for (int n = 0; n < 4; ++n) {
    RandomSystems random(n);
    LinearSystem system = random.system(5, 2, 0);
    if (n % 2 == 0) system.diffusion.topRows(3).setZero();
    if (n % 2 == 0) system.diffusion.leftCols(3).setZero();
    if (n == 2) system.diffusion.setZero();
    if (n == 3) system.initial_covariance(0, 0) += 1e6;
    const auto model = linear_model({5, true, true}, plain_moments(2, 0));
    set_system(*model, system);
    const LinearSystem back = system_of(*model);
    EXPECT_LT((back.diffusion - system.diffusion).norm(), 1e-9);
    EXPECT_TRUE(back.initial_covariance.isApprox(system.initial_covariance, 1e-12));
    for (const NamedArray& array : model->describe()) {
      EXPECT_TRUE(as_vector(array.values).allFinite()) << array.name;
    }
    const std::vector<TrialRows> trials{exposed(random.trial(20, 2, true))};
    EXPECT_NEAR(KalmanLikelihood(trials, 0).evaluate(system, nullptr),
                gaussian_filter_loss(*model, trials[0]), 1e-6);
  }
}

}  // namespace
}  // namespace hsde
