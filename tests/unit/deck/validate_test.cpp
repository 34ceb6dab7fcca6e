#include "deck/validate.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <limits>

#include "deck/deck.hpp"
#include "unit/data/refusal.hpp"

namespace hsde {
namespace {

void validate_with(const std::vector<std::string>& overrides) {
  Options options;
  apply_overrides(options, overrides);
  validate(options);
}

::testing::AssertionResult invalid(const std::vector<std::string>& overrides,
                                   std::initializer_list<std::string_view> parts) {
  return refuses([&] { validate_with(overrides); }, parts);
}

struct Rule {
  std::string key;
  std::vector<std::string> good;
  std::vector<std::string> bad;
};

TEST(Validate, TakesTheEdgeOfEachRangeAndRefusesBeyondIt) {
  const std::vector<Rule> rules{
      {"data.time_step", {"1e-9"}, {"0"}},
      {"data.transform", {"none", "log", "log1p"}, {"ln"}},
      {"data.bin", {"1e-9"}, {"0"}},
      {"data.inputs.interpolation", {"hold", "linear"}, {"cubic"}},
      {"data.stride", {"1"}, {"0"}},
      {"data.holdout", {"0"}, {"-1"}},
      {"data.holdout_trials", {"0", "0.99", "[1]"}, {"-0.1", "1"}},
      {"model.latent_dim", {"1", "512"}, {"0", "513"}},
      {"model.fixed", {"drift", "drift.network", "initial.covariance"}, {"noise"}},
      {"model.drift.hidden", {"1", "4096"}, {"0", "4097"}},
      {"model.drift.weight_precision", {"0"}, {"-1"}},
      {"model.diffusion.scale", {"0.1", "[[1, 0], [-1, 1]]"}, {"0"}},
      {"model.observation.noise", {"0.1"}, {"0", "-1"}},
      {"model.observation.link", {"log", "logistic"}, {"softplus"}},
      {"model.observation.ceiling", {"0.1", "[1, 2]"}, {"0", "-1"}},
      {"posterior.degree", {"1", "8"}, {"0", "9"}},
      {"posterior.max_length", {"0.1"}, {"0"}},
      {"posterior.min_length", {"0"}, {"-1"}},
      {"posterior.covariance", {"full"}, {"block"}},
      {"model.drift.leading_states", {"1", "512"}, {"0", "513"}},
      {"posterior.encoder_size", {"1", "1024"}, {"0", "1025"}},
      {"posterior.hidden", {"[]", "4096"}, {"0", "4097"}},
      {"posterior.sharpness", {"0.1"}, {"0"}},
      {"correction.degree", {"0", "3"}, {"-1", "4"}},
      {"correction.gauge", {"sqrt", "symmetric"}, {"cholesky"}},
      {"correction.estimator", {"monte_carlo", "quadrature", "taylor"}, {"exact"}},
      {"correction.stein_order", {"0", "2"}, {"-1", "3"}},
      {"correction.samples", {"1", "4096"}, {"0", "4097"}},
      {"correction.nodes", {"1", "32"}, {"0", "33"}},
      {"train.optimizer", {"adam", "lbfgs"}, {"sgd"}},
      {"train.steps", {"0", "100000000"}, {"-1", "100000001"}},
      {"train.learning_rate", {"1e-9"}, {"0"}},
      {"train.schedule", {"cosine", "constant"}, {"linear"}},
      {"train.clip_norm", {"0.1"}, {"0"}},
      {"train.kl_warmup", {"0"}, {"-1"}},
      {"train.samples", {"1", "4096"}, {"0", "4097"}},
      {"train.batch", {"0.01", "1"}, {"0", "32"}},
      {"train.precision", {"double", "single"}, {"half"}},
      {"checkpoint.every_seconds", {"0"}, {"-1"}},
  };
  for (const auto& [key, good, bad] : rules) {
    for (const std::string& value : good) {
      EXPECT_NO_THROW(validate_with({fmt::format("{}={}", key, value)})) << key << " " << value;
    }
    for (const std::string& value : bad) {
      EXPECT_TRUE(invalid({fmt::format("{}={}", key, value)}, {key, value})) << key << " " << value;
    }
  }
}

TEST(Validate, RefusesNumbersThatOnlyAProgramCanSet) {
  using Limits = std::numeric_limits<double>;
  for (const double value : {Limits::quiet_NaN(), Limits::infinity()}) {
    Options options;
    options.train.learning_rate = value;
    EXPECT_TRUE(refuses([&] { validate(options); }, {"train.learning_rate", "finite"}));
    options = {};
    options.checkpoint.every_seconds = value;
    EXPECT_TRUE(refuses([&] { validate(options); }, {"checkpoint.every_seconds", "finite"}));
  }
}

TEST(Validate, LimitsTheDepthOfANetwork) {
  Options options;
  options.model.drift.hidden.assign(16, 4);
  EXPECT_NO_THROW(validate(options));
  options.model.drift.hidden.push_back(4);
  EXPECT_TRUE(refuses([&] { validate(options); }, {"17 layers", "at most 16"}));
}

TEST(Validate, SuggestsWhatToFix) {
  EXPECT_TRUE(invalid({"model.fixed=observation.nosie"}, {"mean \"observation.noise\"?"}));
}

TEST(Validate, RefusesKeysAtOdds) {
  EXPECT_TRUE(invalid({"model.drift={leading_states=1, matrix=[[1]]}"}, {"Remove one"}));
  EXPECT_TRUE(invalid({"model.drift.leading_states=1", "model.fixed=drift"}, {"Remove one"}));
  EXPECT_TRUE(invalid({"data.time=t", "data.time_step=1"}, {"both"}));
  EXPECT_TRUE(invalid({"posterior={min_length=2, max_length=1}"}, {"min_length is 2"}));
  EXPECT_NO_THROW(validate_with({"posterior={min_length=1, max_length=1}"}));
}

TEST(Validate, RefusesDriftKeysThatTheKindIgnores) {
  const auto only_for = [](const std::string& kind, const std::string& other,
                           const std::string& key, const std::string& value) {
    const std::string setting = "model.drift." + key + "=" + value;
    EXPECT_NO_THROW(validate_with({"model.drift.kind=neural", setting}));
    EXPECT_NO_THROW(validate_with({"model.drift.kind=" + kind, setting}));
    EXPECT_TRUE(invalid({"model.drift.kind=" + other, setting}, {key, other}));
  };
  only_for("linear", "mlp", "matrix", "[[1]]");
  only_for("linear", "mlp", "offset", "1");
  only_for("neural", "polynomial", "leading_states", "2");
  only_for("mlp", "linear", "hidden", "8");
  only_for("mlp", "linear", "activation", "tanh");
  only_for("mlp", "linear", "weight_precision", "0");
}

TEST(Validate, LbfgsNeedsAnExactLoss) {
  const std::string lbfgs = "train.optimizer=lbfgs";
  EXPECT_NO_THROW(validate_with({lbfgs, "correction.estimator=taylor"}));
  EXPECT_TRUE(invalid({lbfgs, "train.batch=0.5"}, {"train.batch is 0.5", "lbfgs"}));
  EXPECT_TRUE(invalid({lbfgs, "train.precision=single"}, {"train.precision", "lbfgs"}));
  EXPECT_TRUE(invalid({lbfgs, "train.kl_warmup=9"}, {"train.kl_warmup is 9", "lbfgs"}));
  EXPECT_TRUE(invalid({lbfgs, "correction.estimator=monte_carlo"}, {"quadrature", "lbfgs"}));
}

TEST(Validate, RefusesDataKeysOfAnotherKindOfTable) {
  validate_with({"data.variable=species", "data.value=n", "data.absent=zero", "data.exposure=e"});
  validate_with({"data.bin=1", "data.unit=1", "data.start=0", "data.end=[1, 2]"});
  EXPECT_TRUE(invalid({"data.variable=species", "data.absent=none"}, {"data.absent", "zero"}));
  EXPECT_TRUE(invalid({"data.absent=zero"}, {"data.absent", "data.variable"}));
  EXPECT_TRUE(invalid({"data.end=1"}, {"data.end", "data.bin"}));
  EXPECT_TRUE(invalid({"data.bin=1", "data.exposure=e"}, {"data.exposure", "data.bin"}));
  EXPECT_TRUE(invalid({"data.bin=1", "data.transform=log"}, {"data.bin", "log1p"}));
}

}  // namespace
}  // namespace hsde
