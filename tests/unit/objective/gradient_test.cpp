#include <fmt/format.h>

#include <limits>

#include "support/pendulum.hpp"
#include "support/problem.hpp"

namespace hsde {
namespace {

/// Checks the gradient of the nELBO and the priors, with the draws of one step.
void expect_gradient(ToyProblem& problem, const TimeRule& times, bool graded) {
  problem.disturb();
  Part& part = problem.whole;
  const auto objective = make_objective(
      problem.model, *problem.posterior, part.partition,
      PathSettings::for_training(spec_of(problem.options.correction), problem.model, false),
      Precision::double_precision);
  const Range all{0, std::ssize(part.partition.mesh.segments)};
  if (graded) objective->grade_times(part.points, std::span(&all, 1));
  const Pass pass{std::span(&all, 1), &times, 3, 7};

  Evaluation at = evaluate(*objective, problem, part, pass);
  at.loss += objective->penalty(at.shared);
  Numbers unused(at.shared.size());
  const Loss loss = [&] {
    const double nelbo = objective->evaluate(pass, part.points, nullptr);
    return nelbo + objective->penalty(unused);
  };
  EXPECT_TRUE(is_close(loss(), at.loss, 1e-14));
  EXPECT_TRUE(is_gradient(at.points, part.points, loss));
  EXPECT_TRUE(is_gradient(at.shared, problem.model.parameters, loss));
}

class ObjectiveGradient : public ::testing::TestWithParam<const char*> {};

TEST_P(ObjectiveGradient, MatchesDifferencesAtEachDegree) {
  for (const char* drift : {"linear", "neural", "gp"}) {
    for (int degree = 0; degree <= 3; ++degree) {
      for (const bool graded : {false, true}) {
        SCOPED_TRACE(fmt::format("{}, degree {}, graded {}", drift, degree, graded));
        Options options = problem_options(GetParam(), drift);
        options.correction.degree = degree;
        options.model.diffusion.kind = graded ? "full" : "diagonal";
        ToyProblem problem(options);
        expect_gradient(problem, TimeRule::stratified(2), graded);
      }
    }
  }
}

TEST_P(ObjectiveGradient, MatchesDifferencesForFewerAndMoreStatesThanChannels) {
  for (const auto& [dim, channels] : {std::pair{1, 1}, {1, 3}, {3, 1}, {4, 5}}) {
    SCOPED_TRACE(fmt::format("{} states, {} channels", dim, channels));
    ToyProblem problem(problem_options(GetParam(), "mlp", dim), ragged_trials(), channels);
    expect_gradient(problem, TimeRule::lobatto(2), dim % 2 == 1);
  }
}

TEST_P(ObjectiveGradient, MatchesDifferencesWhenSomeStatesFollow) {
  Options options = problem_options(GetParam(), "neural", 3);
  options.model.drift.leading_states = 2;
  ToyProblem problem(options);
  expect_gradient(problem, TimeRule::stratified(2), false);
}

TEST_P(ObjectiveGradient, MatchesDifferencesForOneRow) {
  ToyProblem problem(problem_options(GetParam(), "neural"), {{4}});
  expect_gradient(problem, TimeRule::stratified(1), true);
}

TEST_P(ObjectiveGradient, KlWeightScalesTheGradientOfTheDivergenceAlone) {
  if (GetParam() == std::string("simulated"))
    GTEST_SKIP() << "Its data term is not of its marginals.";
  ToyProblem problem(problem_options(GetParam(), "neural"));
  problem.disturb();
  Part& part = problem.whole;
  const auto objective = make_objective(problem.model, *problem.posterior, part.partition, {},
                                        Precision::double_precision);
  const TimeRule times = TimeRule::stratified(2);
  const Range all{0, std::ssize(part.partition.mesh.segments)};
  const Pass plain{std::span(&all, 1), &times, 3, 7};
  Pass weighted = plain;
  weighted.kl_weight = 0.25;

  ModelKernels<double> kernels(problem.model);
  const auto marginals = problem.posterior->marginals(part.partition, kernels, 2);
  Marginal<double> q(2);
  Observed<double> row(2);
  const Loss annealed = [&] {
    double data = 0;
    kernels.refresh();
    for_each_batch<double>(part.partition, [&](const SegmentBatch<double>& batch) {
      marginals->load(batch, part.points);
      for (Index n = 0; n < batch.most_rows(); ++n) {
        marginals->marginal(batch.load_row(part.partition, n, row), false, q);
        data += sum(kernels.likelihood->expected_loss(q, row, nullptr));
      }
    });
    return data + weighted.kl_weight * (objective->evaluate(plain, part.points, nullptr) - data);
  };
  const Evaluation at = evaluate(*objective, problem, part, weighted);
  EXPECT_TRUE(is_close(at.loss, objective->evaluate(plain, part.points, nullptr), 1e-14));
  EXPECT_TRUE(is_gradient(at.points, part.points, annealed));
  EXPECT_TRUE(is_gradient(at.shared, problem.model.parameters, annealed));
}

INSTANTIATE_TEST_SUITE_P(, ObjectiveGradient,
                         ::testing::Values("elements", "amortized", "simulated"),
                         [](const auto& test) { return test.param; });

TEST(SimulatedGradient, MatchesDifferencesForEachDriftDiffusionAndLaw) {
  for (const auto& [drift, diffusion, law] : {std::tuple{"polynomial", "neural", "student_t"},
                                              {"user", "full", "negative_binomial"},
                                              {"gp", "diagonal", "poisson"},
                                              {"neural", "neural", "gaussian"}}) {
    SCOPED_TRACE(fmt::format("{}, {}, {}", drift, diffusion, law));
    Options options = problem_options("simulated", drift);
    options.model.drift.user = std::make_shared<Pendulum>();
    options.model.diffusion.kind = diffusion;
    options.model.observation.kind = law;
    options.model.observation.dof = options.model.observation.size = {4};
    if (law == std::string("gaussian")) options.model.observation.hidden = 5;
    ToyProblem problem(options, {{0, 0.5, 1.2}, {1}}, 2,
                       {{0, 0.2, 0.55, 1}, {1, 4, 0.3, -1, 1.4, 2, 0, 3}, true});
    expect_gradient(problem, TimeRule::stratified(3), false);
  }
}

TEST(ElementGradient, MatchesDifferencesForEachDegreeOfCurve) {
  for (const int degree : {1, 3, 5}) {
    Options options = problem_options("elements", "neural");
    options.posterior.degree = degree;
    ToyProblem problem(options);
    expect_gradient(problem, TimeRule::lobatto(3), true);
  }
}

TEST(ElementGradient, MatchesDifferencesForDiagonalAndBlockCovariances) {
  for (const int block_size : {1, 2}) {
    for (int degree = 0; degree <= 2; ++degree) {
      for (const int stein_order : {0, 1}) {
        SCOPED_TRACE(
            fmt::format("blocks of {}, degree {}, order {}", block_size, degree, stein_order));
        Options options = problem_options("elements", "neural", 3);
        options.posterior.covariance = "block";
        options.posterior.block_size = block_size;
        options.correction.degree = degree;
        options.correction.stein_order = stein_order;
        options.correction.gauge = stein_order == 0 ? "sqrt" : "symmetric";
        ToyProblem problem(options, {{0, 1, 2.5}, {1}});
        expect_gradient(problem, TimeRule::stratified(1), true);
      }
    }
  }
}

TEST(ElementGradient, MatchesDifferencesWhereTheStatesAreTheChannels) {
  for (const char* covariance : {"diagonal", "full"}) {
    for (const char* noise : {"diagonal", "full"}) {
      SCOPED_TRACE(fmt::format("{} posterior, {} noise", covariance, noise));
      Options options = problem_options("elements", "neural", 3);
      options.posterior.covariance = covariance;
      options.model.observation.covariance = noise;
      options.model.fixed = {"observation.matrix"};
      ToyProblem problem(options, {{0, 1, 2.5}, {1}}, 3);
      as_matrix(problem.model.parameters[problem.model.parameters.slot("observation.matrix")]) =
          Eigen::Vector3d(0.7, -1.2, 2).asDiagonal();
      expect_gradient(problem, TimeRule::stratified(1), true);
    }
  }
}

TEST(ElementGradient, MatchesDifferencesWithUncertainAndConstrainedWeights) {
  for (const char* drift : {"neural", "polynomial"}) {
    Options options = problem_options("elements", drift, 3);
    options.model.drift.weight_precision.reset();
    options.model.drift.energy_preserving = true;
    ToyProblem problem(options, {{0, 1, 2.5}, {1}});
    Parameters& parameters = problem.model.parameters;
    for (const auto& [name, slot, learned] : parameters.blocks()) {
      if (name.ends_with(".log_sd")) as_matrix(parameters[slot]).setConstant(-1.5);
    }
    expect_gradient(problem, TimeRule::stratified(1), false);
  }
}

TEST(ElementGradient, MatchesDifferencesForCountsAndCorrelatedNoise) {
  for (const std::string link : {"log", "logistic", ""}) {
    const bool counts = !link.empty();
    for (const char* covariance : {"full", "diagonal"}) {
      Options options = problem_options("elements", "neural");
      options.posterior.covariance = covariance;
      options.model.observation.kind = counts ? "poisson" : "gaussian";
      if (counts) options.model.observation.link = link;
      options.model.observation.covariance = "full";
      ToyProblem problem(options, ragged_trials(), counts ? 2 : 4);
      Numbers exposure;
      while (exposure.size() < problem.trial_times.time.size())
        exposure.push_back(1.5 + problem.samples.number());
      problem.trial_times.exposure = exposure;
      expect_gradient(problem, TimeRule::stratified(1), false);
    }
  }
}

TEST(ElementGradient, MatchesDifferencesForDispersedAndBinomialCounts) {
  for (const auto& [kind, link] : {std::pair{"negative_binomial", "log"},
                                   {"negative_binomial", "logistic"},
                                   {"binomial", "logistic"}}) {
    Options options = problem_options("elements", "neural");
    options.model.observation.kind = kind;
    options.model.observation.link = link;
    options.model.observation.size = {0.7, 30};
    ToyProblem problem(options);
    const Numbers trials(problem.trial_times.time.size(), kind[0] == 'b' ? 4096 : 1.5);
    problem.trial_times.exposure = trials;
    expect_gradient(problem, TimeRule::stratified(1), false);
  }
}

TEST(ElementGradient, MatchesDifferencesForHeavyTailsAndCensoredCells) {
  for (const char* kind : {"gaussian", "student_t"}) {
    Options options = problem_options("elements", "neural");
    options.model.observation.kind = kind;
    options.model.observation.dof = {3, 25};
    ToyProblem problem(options, {{0, 1, 2.5}, {1}});
    for (int n = 0; double& value : problem.whole.partition.values) {
      if (++n % 3 == 0 && !std::isnan(value)) value = censored({value, n % 2 == 0 ? 1 : -1});
    }
    expect_gradient(problem, TimeRule::stratified(1), false);
  }
}

TEST(ElementGradient, MatchesDifferencesForADiffusionThatDependsOnTheState) {
  for (const char* drift : {"linear", "neural"}) {
    for (const int block_size : {1, 3}) {
      Options options = problem_options("elements", drift, 3);
      options.model.diffusion.kind = "neural";
      options.posterior.covariance = "block";
      options.posterior.block_size = block_size;
      ToyProblem problem(options, {{0, 1, 2.5}, {1}});
      expect_gradient(problem, TimeRule::stratified(1), true);
    }
  }
}

TEST(ElementGradient, MatchesDifferencesForANeuralReadoutUnderEachLaw) {
  for (const std::string kind : {"gaussian", "correlated", "student_t", "negative_binomial"}) {
    for (const char* covariance : {"full", "diagonal"}) {
      Options options = problem_options("elements", "neural");
      options.posterior.covariance = covariance;
      ObservationOptions& law = options.model.observation;
      (kind == "correlated" ? law.covariance : law.kind) = kind == "correlated" ? "full" : kind;
      law.dof = law.size = {4};
      law.hidden = 5;
      ToyProblem problem(options, {{0, 1, 2.5}, {1}}, 3);
      expect_gradient(problem, TimeRule::stratified(1), false);
    }
  }
}

TEST(ElementGradient, MatchesDifferencesWithKnownInputs) {
  for (const std::string drift : {"linear", "mlp", "neural", "polynomial", "gp", "user"}) {
    for (int degree = 0; degree <= (drift == "user" ? 1 : 2); ++degree) {
      SCOPED_TRACE(fmt::format("{}, degree {}", drift, degree));
      Options options = problem_options("elements", drift);
      options.model.drift.user = std::make_shared<Pendulum>();
      options.correction.degree = degree;
      ToyProblem problem(options, {{0, 1, 2.5}, {1}}, 2,
                         {{0, 0.2, 0.55, 1}, {1, 4, 0.3, -1, 1.4, 2, 0, 3}, degree != 1});
      expect_gradient(problem, TimeRule::stratified(2), false);
    }
  }
}

TEST(BlockCovariance, GivesTheLossOfTheFullFamilyAtTheSameMarginals) {
  constexpr int dim = 5;
  for (const int block_size : {1, 2, 3}) {
    for (int degree = 0; degree <= 3; ++degree) {
      Options options = problem_options("elements", "neural", dim);
      options.correction.degree = degree;
      ToyProblem full(options);
      options.posterior.covariance = "block";
      options.posterior.block_size = block_size;
      ToyProblem sparse(options);
      sparse.disturb();
      full.model.parameters.copy_blocks(sparse.model.parameters);
      auto from = sparse.whole.points.begin();
      for (auto to = full.whole.points.begin(); to != full.whole.points.end();) {
        for (Index i = 0; i < dim; ++i) *to++ = *from++;
        Blocks(dim).for_each_lower(
            [&](Index i, Index j) { *to++ = i / block_size == j / block_size ? *from++ : 0; });
      }
      const TimeRule times = TimeRule::stratified(2);
      const auto loss = [&](ToyProblem& problem) {
        const auto objective = make_objective(
            problem.model, *problem.posterior, problem.whole.partition,
            PathSettings::for_training(spec_of(options.correction), problem.model, false),
            Precision::double_precision);
        return evaluate(*objective, problem, problem.whole, {{}, &times}).loss;
      };
      EXPECT_TRUE(is_close(loss(sparse), loss(full), 1e-11)) << block_size << ", degree " << degree;
    }
  }
}

TEST(GradientCheck, FailsOnOneCorruptedEntry) {
  ToyProblem problem(problem_options("elements", "neural"));
  problem.disturb();
  Part& part = problem.whole;
  const auto objective = make_objective(problem.model, *problem.posterior, part.partition, {},
                                        Precision::double_precision);
  const TimeRule times = TimeRule::stratified(1);
  const Loss loss = [&] { return evaluate(*objective, problem, part, {{}, &times}).loss; };
  const Evaluation at = evaluate(*objective, problem, part, {{}, &times});
  ASSERT_TRUE(is_gradient(at.shared, problem.model.parameters, loss));

  for (const auto& [name, slot, learned] : problem.model.parameters.blocks()) {
    if (!learned) continue;
    for (const double factor : {1.001, std::numeric_limits<double>::quiet_NaN()}) {
      Numbers corrupted = at.shared;
      corrupted[slot.offset + slot.size() - 1] *= factor;
      EXPECT_FALSE(is_gradient(corrupted, problem.model.parameters, loss)) << name;
    }
  }
}

}  // namespace
}  // namespace hsde
