#include <cmath>
#include <numbers>

#include "model/observation/count_quantiles.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

constexpr Index channels = 3;

/// Two states, seen through the given read-out.
struct Observer {
  explicit Observer(const ObservationOptions& given, const DataMoments& moments)
      : options(options_with(given)),
        start(starting_point(options, moments, 0)),
        model(spec_of(options), start.units) {
    model.start(options, start);
    kernels.emplace(model);
  }

  static ModelOptions options_with(const ObservationOptions& given) {
    ModelOptions result = model_options(2, "linear");
    result.observation = given;
    return result;
  }

  // Rows and Gaussian states are given in the user's units.

  [[nodiscard]] Observed<double> observed(const Vector& row, double exposure = 0) const {
    Observed<double> y(channels);
    y.exposure = exposure;
    for (Index d = 0; d < channels; ++d) {
      y.set(d, 0, model.units.channels.to_internal(d, row(d)));
    }
    return y;
  }

  [[nodiscard]] Marginal<double> marginal(const Vector& mean, const Matrix& covariance) const {
    Marginal<double> q(2);
    for (Index k = 0; k < 2; ++k) q.mean(k) = model.units.states.to_internal(k, mean(k));
    const Vector inverse = as_vector(model.units.states.scale).cwiseInverse();
    set_lanes(q.covariance, inverse.asDiagonal() * covariance * inverse.asDiagonal());
    return q;
  }

  double loss(const Vector& row, const Vector& mean, const Matrix& covariance,
              double exposure = 0) {
    const Marginal<double> q = marginal(mean, covariance);
    return kernels->likelihood->expected_loss(q, observed(row, exposure), nullptr)[0];
  }

  ModelOptions options;
  StartingPoint start;
  Model model;
  std::optional<ModelKernels<double>> kernels;
};

Matrix readout() {
  return (Matrix(channels, 2) << 0.5, -0.2, 0.1, 0.9, -0.7, 0.3).finished();
}

DataMoments count_moments() {
  DataMoments moments = awkward_moments(channels);
  moments.channels = {{0.2, 30, 4000}, {0.5, 9, 700}};
  moments.exposure = 0.25;
  return moments;
}

/// With the logistic link if there is a ceiling.
ObservationOptions counts(const Numbers& offset, const Numbers& ceiling = {}) {
  const char* link = ceiling.empty() ? "log" : "logistic";
  return {"poisson", to_rows(readout()), offset, {}, {}, {}, link, ceiling};
}

/// The mean of `f` of a channel's rate over a Gaussian state, by the trapezoidal rule.
template <class F>
double mean_over_rates(const ObservationOptions& given, Index d, const Vector& mean,
                       const Matrix& covariance, F f) {
  const Matrix c = readout().row(d);
  const double sd = std::sqrt(times(times(c, covariance), c.transpose())(0));
  const double ceiling = given.ceiling.empty() ? HUGE_VAL : given.ceiling[d];
  double total = 0;
  for (int n = -200; n <= 200; ++n) {
    const double z = n / 20.0;
    const double rate = 1 / (std::exp(-times(c, mean)(0) - given.offset[d] - sd * z) + 1 / ceiling);
    total += f(rate) * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi) / 20;
  }
  return total;
}

struct Accuracy {
  ObservationOptions given;
  double variance;  // of each state
  double tolerance;
};

std::vector<Accuracy> accuracies() {
  const Numbers offset{-0.3, 4.5, 9.6};
  const Numbers ceiling{20, 70, 9000};
  return {{counts(offset), 0.3, 1e-11},
          {counts(offset, ceiling), 0, 1e-11},
          {counts(offset, ceiling), 1, 1e-6},
          {counts(offset, ceiling), 4, 1e-3}};
}

TEST(Poisson, ExpectedLossIsTheIntegralOfTheLogProbability) {
  const Vector mean = Eigen::Vector2d(0.3, -0.4);
  for (const auto& [given, variance, tolerance] : accuracies()) {
    Observer observer(given, count_moments());
    const Matrix covariance = variance * (Matrix(2, 2) << 1, 0.4, 0.4, 1).finished();
    for (const double exposure : {0.0, 0.1, 0.7}) {
      for (const Vector row : {Eigen::Vector3d(0, 17, 3500), {1, NAN, 2}, {5, 0, NAN}}) {
        double expected = 0;
        for (Index d = 0; d < channels; ++d) {
          if (std::isnan(row(d))) continue;
          expected -= mean_over_rates(given, d, mean, covariance, [&](double rate) {
            const double count = (exposure > 0 ? exposure : 0.25) * rate;
            double log_mass = -count;
            for (int k = 1; k <= row(d); ++k) log_mass += std::log(count / k);
            return log_mass;
          });
        }
        EXPECT_TRUE(is_close(observer.loss(row, mean, covariance, exposure), expected, tolerance));
      }
    }
  }
}

double log_choose(double n, double k) {
  double total = 0;
  for (int i = 0; i < k; ++i) total += std::log((n - i) / (k - i));
  return total;
}

TEST(Counts, DispersedAndBinomialLossesAreIntegralsOfTheLogProbability) {
  const Vector mean = Eigen::Vector2d(0.3, -0.4);
  const Matrix covariance = 0.3 * Matrix::Identity(2, 2);
  const Vector row = Eigen::Vector3d(0, 17, 35);
  ObservationOptions dispersed = counts({-0.3, 0.5, 1.6}, {20, 70, 9000});
  dispersed.kind = "negative_binomial";
  dispersed.size = {0.4, 3, 2000};
  ObservationOptions binomial = counts({-0.3, 0.5, 1.6}, {1, 1, 1});
  binomial.kind = "binomial";
  constexpr double exposure = 40;
  for (const ObservationOptions& given : {dispersed, binomial}) {
    double expected = 0;
    for (Index d = 0; d < channels; ++d) {
      expected -= mean_over_rates(given, d, mean, covariance, [&, y = row(d)](double rate) {
        if (given.size.empty())
          return log_choose(exposure, y) + y * std::log(rate) + (exposure - y) * std::log1p(-rate);
        const double chance = exposure * rate / (exposure * rate + given.size[d]);
        return log_choose(y + given.size[d] - 1, y) + y * std::log(chance) +
               given.size[d] * std::log1p(-chance);
      });
    }
    EXPECT_TRUE(is_close(Observer(given, count_moments()).loss(row, mean, covariance, exposure),
                         expected, 1e-8));
  }
}

TEST(Counts, DrawsHaveTheMeanAndVarianceOfTheirLaw) {
  const auto expect_moments = [](auto count_at, double mean, double variance) {
    Vector moments = Vector::Zero(2);
    for (int n = -7000; n <= 7000; ++n) {
      const double weight = std::exp(-n * 1e-6 * n / 2) / std::sqrt(2 * std::numbers::pi) / 1e3;
      const double count = count_at(n / 1e3);
      moments += weight * Eigen::Vector2d(count / mean, std::pow(count - mean, 2) / variance);
    }
    EXPECT_TRUE(is_close(moments, Vector::Ones(2), 5e-3)) << mean << ' ' << variance;
  };
  for (const double mean : {0.4, 35.0, 900.0}) {
    for (const double size : {0.8, 40.0}) {
      expect_moments([=](double z) { return negative_binomial_at(mean, size, z); }, mean,
                     mean * (1 + mean / size));
    }
    for (const double chance : {0.1, 0.8}) {
      const double trials = std::ceil(mean / chance);
      expect_moments([=](double z) { return binomial_at(trials, chance, z); }, trials * chance,
                     trials * chance * (1 - chance));
    }
  }
}

double student_3_density(double t) {
  return 6 * std::sqrt(3) / (std::numbers::pi * std::pow(3 + t * t, 2));
}
double student_3_below(double t) {
  return 0.5 + (std::sqrt(3) * t / (3 + t * t) + std::atan(t / std::sqrt(3))) / std::numbers::pi;
}

TEST(NoiseLaws, AreStudentsAboutAGaussianSignal) {
  const NoiseLaw law{0.5, 3};
  for (const double variance : {0.0, 0.3, 40.0}) {
    for (const double error : {0.2, -3.0, 90.0}) {
      for (const int side : {-1, 0, 1}) {
        const auto loss = [&](double step) {
          double total = 0;
          for (int n = -4000; n <= 4000; ++n) {
            const double z = n / 400.0;
            const double t = (error + step + std::sqrt(variance) * z) / law.scale;
            total += (side == 0 ? student_3_density(t) / law.scale : student_3_below(side * t)) *
                     std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi) / 400;
          }
          return -std::log(total);
        };
        const NoiseLaw::Fit fit = law.fit(error, variance, side);
        EXPECT_NEAR(fit.loss, loss(0), 1e-6) << variance << ' ' << error << ' ' << side;
        EXPECT_NEAR(fit.slope, (loss(1e-3) - loss(-1e-3)) / 2e-3, 1e-4);
        EXPECT_NEAR(fit.curvature, (loss(1e-2) - 2 * loss(0) + loss(-1e-2)) / 1e-4, 5e-3);
      }
    }
  }
}

// From the tables of Student's t, at 97.5%.
TEST(NoiseLaws, HaveThePublishedQuantiles) {
  for (const auto& [dof, t] : {std::pair{1.0, 12.7062}, {3, 3.18245}, {30, 2.04227}})
    EXPECT_TRUE(is_close(NoiseLaw{2, dof}.quantile(-1.959964), -2 * t, 1e-5));
}

TEST(HeavyTails, LossIsTheLogDensityOrTheLogProbabilityOfALimit) {
  ObservationOptions given{"student_t", to_rows(readout()), {0, 0, 0}, {0.5, 2, 0.1}, {}, {}};
  given.dof = {3};
  Observer observer(given, awkward_moments(channels));
  const Vector row = Eigen::Vector3d(7, censored({1.5, -1}), censored({0.25, 1}));
  const double expected =
      -std::log(student_3_density(14) / 0.5 * student_3_below(0.75) * student_3_below(-2.5));
  EXPECT_TRUE(is_close(observer.loss(row, Vector::Zero(2), Matrix::Zero(2, 2)), expected, 1e-7));
}

TEST(Poisson, SignalHasTheMomentsOfTheRate) {
  const Vector mean = Eigen::Vector2d(0.3, -0.4);
  const Batch<double> first(channels);
  const Batch<double> second(channels);
  for (const auto& [given, variance, tolerance] : accuracies()) {
    Observer observer(given, count_moments());
    const Matrix covariance = variance * Matrix::Identity(2, 2);
    observer.kernels->likelihood->signal_moments(observer.marginal(mean, covariance), first,
                                                 second);
    for (Index d = 0; d < channels; ++d) {
      const double unit = observer.model.units.channels.scale[d];
      const double rate = mean_over_rates(given, d, mean, covariance, [](double r) { return r; });
      const double square = mean_over_rates(given, d, mean, covariance,
                                            [=](double r) { return std::pow(r / rate - 1, 2); });
      EXPECT_NEAR(unit * first(d)[0] / rate, 1, tolerance);
      EXPECT_NEAR(second(d)[0] * std::pow(unit / rate, 2), square, 10 * tolerance);
    }
  }
}

TEST(Poisson, ConvexLossDropsTheNegativeCurvatureOfALowCountNearItsCeiling) {
  Observer observer(counts({2, 4.5, 9.6}, {1, 70, 9000}), count_moments());
  LikelihoodKernel<double>& kernel = *observer.kernels->likelihood;
  const Marginal<double> q = observer.marginal(Vector::Zero(2), Matrix::Identity(2, 2) / 10);
  Marginal<double> exact(2);
  Marginal<double> convex(2);
  for (const double count : {0, 1}) {
    const Observed<double> y = observer.observed(Eigen::Vector3d(count, NAN, NAN));
    EXPECT_EQ(kernel.convex_loss(q, y, convex)[0], kernel.expected_loss(q, y, &exact)[0]);
    EXPECT_EQ(convex.mean(0)[0], exact.mean(0)[0]);
    EXPECT_EQ(exact.covariance(0, 0)[0] < 0, count == 0);
    EXPECT_EQ(convex.covariance(0, 0)[0], std::max(exact.covariance(0, 0)[0], 0.0));
  }
}

class PoissonDraws : public ::testing::TestWithParam<bool> {};

TEST_P(PoissonDraws, AreWholeAndHaveTheRateAsMeanAndVariance) {
  const Vector means = Eigen::Vector3d(0.4, 35, 900);
  const Vector rates = means / 0.5;
  Observer observer(GetParam()
                        ? counts(to_numbers((3 * rates).array().log()), to_numbers(1.5 * rates))
                        : counts(to_numbers(rates.array().log())),
                    count_moments());
  const Units& units = observer.model.units;
  const Batch<double> state(2);
  for (Index k = 0; k < 2; ++k) state(k) = units.states.to_internal(k, 0);
  const Batch<double> z(channels);
  const Batch<double> drawn(channels);
  Vector mean = Vector::Zero(channels);
  Vector variance = Vector::Zero(channels);
  for (int n = -6000; n <= 6000; ++n) {
    fill(z, n / 1e3);
    observer.kernels->likelihood->observe(state, z, 0.5, drawn);
    const double weight = std::exp(-n * 1e-6 * n / 2) / std::sqrt(2 * std::numbers::pi) / 1e3;
    for (Index d = 0; d < channels; ++d) {
      const double count = units.channels.to_user(d, drawn(d)[0]);
      ASSERT_EQ(count, std::round(count));
      mean(d) += weight * count / means(d);
      variance(d) += weight * std::pow(count - means(d), 2) / means(d);
    }
  }
  EXPECT_TRUE(is_close(mean, Vector::Ones(channels), 2e-3));
  EXPECT_TRUE(is_close(variance, Vector::Ones(channels), 2e-3));
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutACeiling, PoissonDraws, ::testing::Bool());

TEST(CorrelatedNoise, LossIsThatOfTheCellsThatArePresent) {
  const Matrix correlation = (Matrix(3, 3) << 1, 0.8, -0.3, 0.8, 1, 0.1, -0.3, 0.1, 1).finished();
  const Numbers sd{0.5, 2, 0.1};
  const Numbers offset{1, -2, 3};
  Observer observer({"gaussian", to_rows(readout()), offset, sd, "full", to_rows(correlation)},
                    awkward_moments(channels));
  const Matrix noise = as_vector(sd).asDiagonal() * correlation * as_vector(sd).asDiagonal();
  const Vector mean = Eigen::Vector2d(0.3, -0.4);
  const Matrix covariance = Samples().covariance(2);
  const Vector whole = Eigen::Vector3d(0.7, 1.5, 2.9);
  const Matrix error = whole - times(readout(), mean) - as_vector(offset);
  const Matrix scatter =
      times(error, error.transpose()) + times(times(readout(), covariance), readout().transpose());
  for (const std::vector<int>& present : {std::vector{0, 1, 2}, {0, 2}, {1, 2}, {1}}) {
    Vector row = Vector::Constant(channels, NAN);
    for (const int d : present) row(d) = whole(d);
    const Matrix among = noise(present, present);
    const double expected =
        times(pseudo_inverse(among), scatter(present, present)).trace() / 2 +
        principal_axes(2 * std::numbers::pi * among).variances.array().log().sum() / 2;
    EXPECT_TRUE(is_close(observer.loss(row, mean, covariance), expected, 1e-9));
  }
  for (const NamedArray& array : observer.model.describe()) {
    if (array.name != "observation.correlation") continue;
    EXPECT_TRUE(is_close(Eigen::Map<const Matrix>(array.values.data(), 3, 3), correlation, 1e-12));
    return;
  }
  FAIL() << "the correlation is not described";
}

}  // namespace
}  // namespace hsde
