#include "nn/weight_prior.hpp"

#include "support/samples.hpp"

namespace hsde {
namespace {

struct Uncertain {
  explicit Uncertain(WeightPrior::Tied tied)
      : mean(parameters.add("w", 7, 9, true)),
        prior(parameters, "w", mean, std::nullopt, tied),
        log_sd(parameters.slot("w.log_sd")) {
    Samples().disturb(parameters, 1);
  }

  [[nodiscard]] Eigen::ArrayXd entries(Slot slot) const {
    return as_matrix(parameters[slot]).reshaped<Eigen::RowMajor>();
  }

  Parameters parameters;
  Slot mean;
  WeightPrior prior;
  Slot log_sd;
};

TEST(WeightPrior, PenaltyIsTheLeastDivergenceFromAnyCentredGaussian) {
  const Uncertain weights(WeightPrior::Tied::all);
  const Eigen::ArrayXd variance = (2 * weights.entries(weights.log_sd)).exp();
  double least = HUGE_VAL;
  for (int n = -3000; n < 3000; ++n) {
    const double prior = std::exp(1e-3 * n);
    const double divergence =
        ((weights.entries(weights.mean).square() + variance) / prior - 1 - (variance / prior).log())
            .sum() /
        2;
    least = std::min(least, divergence);
  }
  Numbers gradient(weights.parameters.size());
  EXPECT_TRUE(is_close(weights.prior.penalty(weights.parameters, gradient), least, 1e-6));
}

TEST(WeightPrior, DrawsAreIndependentWithTheGivenMoments) {
  constexpr Index count = 4000;
  const Uncertain weights(WeightPrior::Tied::none);
  Matrix z(count, weights.mean.size());
  for (Index step = 0; step < count; ++step) {
    Numbers values(weights.parameters.values().begin(), weights.parameters.values().end());
    weights.prior.draw({1, step}, values);
    z.row(step) = (as_vector(values).head(z.cols()).array() - weights.entries(weights.mean)) /
                  weights.entries(weights.log_sd).exp();
  }
  const Matrix error = times(z.transpose(), z) / count - Matrix::Identity(z.cols(), z.cols());
  EXPECT_TRUE(is_within(error.cwiseAbs().maxCoeff(), 5 / std::sqrt(count)));
  EXPECT_TRUE(is_within(z.colwise().mean().cwiseAbs().maxCoeff(), 4 / std::sqrt(count)));
}

}  // namespace
}  // namespace hsde
