#include "model/drift/gaussian_process.hpp"

#include "analysis/vector_field.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

/// A process of one state, whose inducing points have seen the drift at `sites` through noise.
class ProcessOfOneState : public ::testing::Test {
 protected:
  static constexpr double amplitude = 1.7, length = 1.3, duration = 30, precision = 4;

  ProcessOfOneState() : model(spec_of(model_options(1, "gp")), plain_units(1, 1)) {
    Parameters& parameters = model.parameters;
    as_matrix(parameters[process->inducing]) = inducing;
    parameters[process->log_lengths](0) = std::log(length);
    parameters[process->log_amplitudes](0) = std::log(amplitude);
    parameters[model.diffusion.slot()](0) = -std::log(precision) / 2;
    process->survey(parameters, model.diffusion, {sites, duration});
    model.uncertainty.of = Uncertainty::Of::weights;
  }

  static Matrix kernel(const Matrix& a, const Matrix& b) {
    return Matrix::NullaryExpr(a.rows(), b.rows(), [&](Index i, Index j) {
      return amplitude * amplitude * std::exp(-std::pow((a(i) - b(j)) / length, 2) / 2);
    });
  }
  /// What the inducing points explain of it.
  [[nodiscard]] Matrix explained(const Matrix& a, const Matrix& b) const {
    return times(kernel(a, inducing),
                 times(pseudo_inverse(kernel(inducing, inducing)), kernel(inducing, b)));
  }
  [[nodiscard]] double noise() const {
    return static_cast<double>(sites.rows()) / duration / precision;
  }
  [[nodiscard]] Matrix seen() const {
    return explained(sites, sites) + noise() * Matrix::Identity(sites.rows(), sites.rows());
  }

  Samples samples;
  Model model;
  const GaussianProcess* process = model.drift->process();
  Matrix inducing = Vector::LinSpaced(5, -1.6, 1.6);
  Matrix sites = samples.matrix(process->sites.rows, 1);
};

// Titsias (2009), for targets that are all zero.
TEST_F(ProcessOfOneState, PenaltyIsTheCollapsedBoundOfSparseRegression) {
  const double expected = covariance_root(seen() / noise()).diagonal().array().log().sum() +
                          (kernel(sites, sites) - explained(sites, sites)).trace() / noise() / 2 +
                          std::pow(std::log(length), 2) / 2;
  Numbers unused(model.parameters.size());
  EXPECT_TRUE(
      is_close(process->penalty(model.parameters, model.diffusion, unused), expected, 1e-4));
}

TEST_F(ProcessOfOneState, DrawsHaveThePosteriorsVarianceNearAndFar) {
  const Matrix near = Vector::LinSpaced(9, -0.9, 0.9);
  const Matrix far = Vector::LinSpaced(400, 3, 1200);
  for (const auto& [points, tolerance] : {std::pair{near, 0.05}, {far, 0.1}}) {
    const Matrix cross = explained(points, sites);
    const Vector variances =
        (kernel(points, points) - times(cross, times(pseudo_inverse(seen()), cross.transpose())))
            .diagonal();
    const Numbers sd = drift_values(model, points, {}).sd;
    EXPECT_TRUE(is_close(as_vector(sd).cwiseAbs2().cwiseQuotient(variances).mean(), 1, tolerance));
  }
}

}  // namespace
}  // namespace hsde
