#include <cmath>

#include "hsde/drift.hpp"
#include "hsde/fit.hpp"
#include "parallel/ranks.hpp"

namespace hsde {
namespace {

/// f = -rate x.
class Relaxation final : public UserDrift {
 public:
  explicit Relaxation(double rate, std::string name = "rate")
      : rate_(rate), name_(std::move(name)) {}

  [[nodiscard]] Signature signature() const override { return {1, {{name_, rate_}}}; }
  void value(const Point& at, std::span<double> f) const noexcept override {
    f[0] = -at.parameters[0] * at.state[0];
  }
  void derivatives(const Point& at, std::span<double> by_state,
                   std::span<double> by_parameter) const noexcept override {
    by_state[0] = -at.parameters[0];
    by_parameter[0] = -at.state[0];
  }

 private:
  double rate_;
  std::string name_;
};

Series wandering(int rows, double phase) {
  Series series;
  series.channels = {"y"};
  for (int row = 0; row < rows; ++row) {
    series.time.push_back(row);
    series.values.push_back(std::cos(row / 3.0 + phase) + 0.2 * std::sin(1e3 * (row + phase)));
  }
  return series;
}

class Library : public RanksTest {
 protected:
  Fit fit_own_drift() {
    Options options;
    options.model.drift.user = std::make_shared<Relaxation>(0.3);
    options.train.steps = 60;
    return fit(world.get(), options, wandering(30, 0));
  }
};

TEST_F(Library, ForecastsAUsersDriftInMemory) {
  const Fit fitted = fit_own_drift();
  const Forecast ahead = forecast(world.get(), fitted.fitted, {.horizon = 4, .step = 1});
  ASSERT_EQ(ahead.time, (Numbers{30, 31, 32, 33}));
  const double decay = std::exp(-fitted.model.at("drift.rate").values[0]);
  for (int n = 1; n < 4; ++n)
    EXPECT_NEAR(ahead.signal_mean[n] / ahead.signal_mean[n - 1], decay, 1e-3);
  const Forecast mine =
      forecast(world.get(), fitted.fitted, {.horizon = 4, .step = 1}, {}, {.gather = false});
  EXPECT_EQ(world.concatenate(mine.mean), ahead.mean);
  EXPECT_EQ(sample(world.get(), fitted.fitted, {.paths = 5, .duration = 2}).latent.size(), 15);
}

TEST_F(Library, InfersAndEvaluatesNewSeriesAlike) {
  const FittedModel model = fit_own_drift().fitted;
  const NewData later{.series = world.is_root() ? wandering(12, 1) : Series{}};
  const Fit inferred = infer(world.get(), model, later);
  EXPECT_EQ(inferred.fitted.id(), model.id());
  EXPECT_EQ(posterior(world.get(), inferred.fitted).rows(), 12);
  const Scores scores = evaluate(world.get(), model, {}, later);
  EXPECT_EQ(scores.rows, 12);
  // The drift is linear, so the bound is tight and the Gaussian filter exact.
  EXPECT_NEAR(inferred.summary.nelbo, scores.evidence->gaussian_nll,
              0.05 + 4 * inferred.summary.nelbo_se);
  EXPECT_NEAR(scores.nelbo->value, inferred.summary.nelbo, 1e-3);
}

TEST_F(Library, SavesAndLoadsOnOtherRanks) {
  const FittedModel model = fit_own_drift().fitted;
  const Numbers expected = forecast(world.get(), model).mean;
  save(world.get(), model, folder / "run");
  message_of(Failure::input, [&] { save(world.get(), model, folder / "run"); });
  // Another starting value of the parameter must not change what was fitted.
  const FittedModel loaded = load(MPI_COMM_SELF, folder / "run", std::make_shared<Relaxation>(7));
  EXPECT_EQ(loaded.summary().nelbo, model.summary().nelbo);
  const Numbers found = forecast(MPI_COMM_SELF, loaded).mean;
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t n = 0; n < found.size(); ++n) EXPECT_NEAR(found[n], expected[n], 1e-9);

  message_of(Failure::input, [&] { forecast(world.get(), load(world.get(), folder / "run")); });
  message_of(Failure::input, [&] {
    static_cast<void>(load(world.get(), folder / "run", std::make_shared<Relaxation>(1, "other")));
  });
  if (world.size() > 1) message_of(Failure::input, [&] { forecast(MPI_COMM_SELF, model); });
}

}  // namespace
}  // namespace hsde
