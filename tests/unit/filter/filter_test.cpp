#include <cmath>
#include <numbers>

#include "filter/particle_filter.hpp"
#include "model/drift/polynomial.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

/// By the classical Runge-Kutta method, on the equations of the moments.
Transition integrated(const AffineMap& drift, const Matrix& noise, double length) {
  constexpr int steps = 1000;
  const Index dim = noise.rows();
  const auto rate = [&](const Matrix& z) {  // of [matrix, offset, covariance]
    Matrix slope = times(drift.matrix, z);
    slope.col(dim) += drift.offset;
    slope.rightCols(dim) += Matrix(slope.rightCols(dim).transpose()) + noise;
    return slope;
  };
  const double h = length / steps;
  Matrix z = Matrix::Identity(dim, 2 * dim + 1);
  for (int step = 0; step < steps; ++step) {
    const Matrix first = rate(z);
    const Matrix second = rate(z + h / 2 * first);
    const Matrix third = rate(z + h / 2 * second);
    z += h / 6 * (first + 2 * second + 2 * third + rate(z + h * third));
  }
  return {{z.leftCols(dim), z.col(dim)}, z.rightCols(dim)};
}

double log_determinant(const Matrix& positive) {
  return principal_axes(positive).variances.array().log().sum();
}

double quadratic_form(const Matrix& matrix, const Vector& x) {
  return x.dot(Vector(times(matrix, x)));
}

Matrix transformed(const Matrix& covariance, const Matrix& map) {
  return times(times(map, covariance), map.transpose());
}

/// Of rank `rank`, as a row with missing cells is.
Potential some_potential(Samples& samples, Index dim, Index rank) {
  const Matrix root = 2 * samples.matrix(dim, rank);
  return {times(root, root.transpose()), times(root, samples.matrix(rank, 1))};
}

TEST(GaussianAlgebra, TransitionsSolveTheEquationsOfTheMoments) {
  Samples samples;
  for (const Index dim : {1, 2, 5}) {
    for (const double length : {1e-6, 0.1, 0.7, 4.0}) {
      const AffineMap drift{samples.matrix(dim, dim), samples.matrix(dim, 1)};
      const Matrix noise = samples.covariance(dim);
      const Transition found = transition_of(drift, noise, length);
      const Transition expected = integrated(drift, noise, length);
      EXPECT_TRUE(is_close(found.mean.matrix, expected.mean.matrix, 1e-8));
      EXPECT_TRUE(is_close(found.mean.offset, expected.mean.offset, 1e-8));
      EXPECT_TRUE(is_close(found.covariance, expected.covariance, 1e-8));
    }
  }
}

TEST(GaussianAlgebra, AStiffTransitionEndsAtTheStationaryLaw) {
  const AffineMap drift{Matrix::Constant(1, 1, -1e4), Vector::Constant(1, 3e4)};
  const Gaussian end = predict({Vector::Constant(1, -7), Matrix::Ones(1, 1)},
                               transition_of(drift, Matrix::Constant(1, 1, 4), 1e3));
  EXPECT_TRUE(is_close(end.mean(0), 3, 1e-12));
  EXPECT_TRUE(is_close(end.covariance(0, 0), 2e-4, 1e-10));
}

TEST(GaussianAlgebra, TheFastestRateBoundsTheEigenvaluesClosely) {
  Samples samples;
  for (Index dim = 1; dim <= 8; ++dim) {
    const Vector values = 5 * samples.matrix(dim, 1);
    const double ratio = fastest_rate(samples.with_spectrum(values)) / values.cwiseAbs().maxCoeff();
    EXPECT_GT(ratio, 1 - 1e-12);
    EXPECT_LT(ratio, 1.3);
  }
}

TEST(GaussianAlgebra, ConditioningAddsPrecisions) {
  Samples samples;
  for (Index dim = 1; dim <= 5; ++dim) {
    for (Index rank = 1; rank <= dim; ++rank) {
      const Gaussian prior{samples.matrix(dim, 1), samples.covariance(dim)};
      const Potential potential = some_potential(samples, dim, rank);
      const Matrix precision = pseudo_inverse(prior.covariance);
      const Matrix covariance = pseudo_inverse(precision + potential.precision);
      const Vector mean = times(covariance, times(precision, prior.mean) + potential.shift);
      const Matrix ratio = times(precision, covariance);
      const double twice_divergence =
          ratio.trace() - static_cast<double>(dim) + quadratic_form(precision, mean - prior.mean) +
          log_determinant(prior.covariance) - log_determinant(covariance);
      double divergence = 0;
      const Gaussian found = condition(prior, potential, &divergence);
      EXPECT_TRUE(is_close(found.mean, mean, 1e-10));
      EXPECT_TRUE(is_close(found.covariance, covariance, 1e-10));
      EXPECT_TRUE(is_close(2 * divergence, twice_divergence, 1e-9));
    }
  }
}

TEST(GaussianAlgebra, APulledBackPotentialConditionsAsTheJointLawDoes) {
  Samples samples;
  for (Index dim = 1; dim <= 5; ++dim) {
    const Gaussian first{samples.matrix(dim, 1), samples.covariance(dim)};
    const Transition step{{samples.matrix(dim, dim), samples.matrix(dim, 1)},
                          samples.covariance(dim)};
    const Potential later = some_potential(samples, dim, (dim + 1) / 2);
    const Gaussian found = condition(first, pull_back(later, step, Tilt(step.covariance, later)));

    // Rauch, Tung and Striebel's step.
    const Gaussian second = predict(first, step);
    const Gaussian seen = condition(second, later);
    const Matrix gain = times(times(first.covariance, step.mean.matrix.transpose()),
                              pseudo_inverse(second.covariance));
    EXPECT_TRUE(is_close(found.mean, first.mean + times(gain, seen.mean - second.mean), 1e-9));
    EXPECT_TRUE(is_close(found.covariance,
                         first.covariance + transformed(seen.covariance - second.covariance, gain),
                         1e-9));
  }
}

/// A model at the values that `options` gives, and one trial. References use the user's units.
struct Filtered {
  Filtered(const ModelOptions& options, const Numbers& time, const Matrix& values)
      : start(starting_point(options, moments(values.cols()), 0)),
        model(spec_of(options), start.units),
        trial{0, "a", values.rows(), {}, values, Numbers(time.size(), 1)} {
    model.start(options, start);
    for (const double when : time) trial.time.push_back(when / model.units.time);
    for_each_entry(view_of(values), [&](Index row, Index d) {
      trial.values(row, d) = model.units.channels.to_internal(d, values(row, d));
    });
  }

  static DataMoments moments(Index channels) {
    return {0.4, {Numbers(channels, 0.8), Numbers(channels, 1.7)}, {}, Numbers(channels, 0.9)};
  }

  [[nodiscard]] double gaussian_evidence() const {
    ModelKernels<double> kernels(model);
    GaussianFilter filter(kernels);
    Gaussian state = filter.initial();
    return -filter.run(state, trial, {0, trial.size()});
  }

  [[nodiscard]] std::vector<FilterResult> particles(Index count, Range streams,
                                                    std::int64_t seed = 1) const {
    ModelKernels<double> kernels(model);
    return ParticleFilter(kernels, count, seed)
        .run(GaussianFilter(kernels).initial(), trial, {0, trial.size()}, streams);
  }

  StartingPoint start;
  Model model;
  TrialRows trial;
};

/// A random linear model, and rows with missing cells, a repeated time and a long gap.
struct LinearCase {
  LinearCase(Samples& samples, Index dim, Index channels)
      : drift{samples.matrix(dim, dim) - Matrix::Identity(dim, dim), samples.matrix(dim, 1)},
        readout{samples.matrix(channels, dim), samples.matrix(channels, 1)},
        initial{samples.matrix(dim, 1), samples.covariance(dim)},
        diffusion(cholesky(samples.covariance(dim)).value()),
        noise(0.4 + 0.3 * samples.matrix(channels, 1).array()),
        values(2 * samples.matrix(std::ssize(time), channels)) {
    values.row(4).setConstant(NAN);
    for (Index row = 0; row < values.rows() && channels > 1; row += 3)
      values(row, row % channels) = NAN;
  }

  [[nodiscard]] ModelOptions options() const {
    ModelOptions given = model_options(static_cast<int>(diffusion.rows()), "linear", "full");
    given.drift.matrix = to_rows(drift.matrix);
    given.drift.offset = to_numbers(drift.offset);
    given.diffusion.scale = to_rows(diffusion);
    given.observation.matrix = to_rows(readout.matrix);
    given.observation.offset = to_numbers(readout.offset);
    given.observation.noise = to_numbers(noise);
    given.initial = {to_numbers(initial.mean), to_rows(initial.covariance)};
    return given;
  }

  /// Of the states at all times, end to end.
  [[nodiscard]] Gaussian joint_states() const {
    const Index dim = diffusion.rows();
    const Index size = values.rows() * dim;
    Gaussian all{Vector::Zero(size), Matrix::Zero(size, size)};
    all.mean.head(dim) = initial.mean;
    all.covariance.topLeftCorner(dim, dim) = initial.covariance;
    for (Index row = 1; row < values.rows(); ++row) {
      const Transition step =
          integrated(drift, times(diffusion, diffusion.transpose()), time[row] - time[row - 1]);
      Matrix extension = Matrix::Identity(size, size);
      extension.block(row * dim, (row - 1) * dim, dim, dim) = step.mean.matrix;
      all = {times(extension, all.mean), transformed(all.covariance, extension)};
      all.mean.segment(row * dim, dim) += step.mean.offset;
      all.covariance.block(row * dim, row * dim, dim, dim) += step.covariance;
    }
    return all;
  }

  /// log p(y), and the law of the last state given y, from all the cells at once.
  [[nodiscard]] std::pair<double, Gaussian> solve() const {
    const Index dim = diffusion.rows();
    const Gaussian states = joint_states();
    const Index cells = values.array().isFinite().count();
    Matrix design = Matrix::Zero(cells, states.mean.size());
    Matrix covariance = Matrix::Zero(cells, cells);
    Vector error(cells);
    Index cell = 0;
    for_each_entry(view_of(values), [&](Index row, Index d) {
      if (std::isnan(values(row, d))) return;
      design.block(cell, row * dim, 1, dim) = readout.matrix.row(d);
      covariance(cell, cell) = noise(d) * noise(d);
      error(cell++) = values(row, d) - readout.offset(d);
    });
    error -= times(design, states.mean);
    covariance += transformed(states.covariance, design);
    const Matrix precision = pseudo_inverse(covariance);
    const Matrix cross = times(states.covariance.bottomRows(dim), design.transpose());
    const double evidence = -(quadratic_form(precision, error) + log_determinant(covariance) +
                              static_cast<double>(cells) * std::log(2 * std::numbers::pi)) /
                            2;
    return {evidence,
            {states.mean.tail(dim) + times(times(cross, precision), error),
             states.covariance.bottomRightCorner(dim, dim) - transformed(precision, cross)}};
  }

  Numbers time{0, 0.3, 0.3, 0.31, 1, 1.5, 4.5, 4.9};
  AffineMap drift, readout;
  Gaussian initial;
  Matrix diffusion;
  Vector noise;
  Matrix values;
};

// As a polynomial, the drift takes the way of any nonlinear one. The Kalman filter is the
// reference.
TEST(ParticleScore, IsTheGradientOfTheLikelihood) {
  Samples samples;
  for (const auto& [dim, channels] : {std::pair{1, 1}, {2, 3}}) {
    LinearCase linear(samples, dim, channels);
    linear.time = {0, 0.3, 0.3, 0.5, 1, 1.5, 2.5, 2.9};
    ModelOptions options = linear.options();
    options.drift.kind = "polynomial";
    options.drift.degree = 1;
    options.drift.weight_precision = 0;
    options.fixed = {"initial"};
    Filtered filtered(options, linear.time, linear.values);
    const std::vector<Index> entries = filtered.model.free_entries();

    ModelKernels<double> kernels(filtered.model);
    PathScore paths(kernels, entries);
    constexpr Index streams = 16;
    Matrix found(streams, 1 + entries.size());
    for (Index n = 0;
         const Matrix& rows : ParticleFilter(kernels, 1024, 1)
                                  .score(GaussianFilter(kernels).initial(), filtered.trial,
                                         {0, filtered.trial.size()}, {0, streams}, paths, 1))
      found.row(n++) = rows.colwise().sum();
    const Vector mean = found.colwise().mean();
    const Vector error = (found.rowwise() - mean.transpose()).colwise().norm() / streams;
    EXPECT_NEAR(mean(0), -filtered.gaussian_evidence(), 0.02 + 4 * error(0));
    for (Index i = 0; i < std::ssize(entries); ++i) {
      const auto loss = [&](double step) {
        filtered.model.parameters.values()[entries[i]] += step;
        const double evidence = filtered.gaussian_evidence();
        filtered.model.parameters.values()[entries[i]] -= step;
        return -evidence;
      };
      const double slope = (loss(1e-4) - loss(-1e-4)) / 2e-4;
      EXPECT_NEAR(mean(1 + i), slope, 0.02 * (1 + std::abs(slope)) + 4 * error(1 + i)) << i;
      EXPECT_LT(error(1 + i), 0.05 * mean.tail(entries.size()).norm()) << i;
    }
  }
}

TEST(Filters, AreExactForAnyLinearGaussianModel) {
  Samples samples;
  for (const auto& [dim, channels] : {std::pair{1, 1}, {1, 3}, {2, 2}, {3, 1}, {4, 2}, {5, 6}}) {
    SCOPED_TRACE(testing::Message() << dim << " states, " << channels << " channels");
    const LinearCase linear(samples, dim, channels);
    const auto [evidence, last] = linear.solve();
    const Filtered filtered(linear.options(), linear.time, linear.values);

    ModelKernels<double> kernels(filtered.model);
    GaussianFilter filter(kernels);
    Gaussian state = filter.initial();
    const double early = filter.run(state, filtered.trial, {0, 3});
    const double late = filter.run(state, filtered.trial, {3, filtered.trial.size()});
    EXPECT_TRUE(is_close(-early - late, evidence, 1e-8));
    const Standardization& units = filtered.model.units.states;
    const Matrix scale = as_vector(units.scale).asDiagonal();
    EXPECT_TRUE(is_close(as_vector(units.center) + times(scale, state.mean), last.mean, 1e-7));
    EXPECT_TRUE(is_close(transformed(state.covariance, scale), last.covariance, 1e-7));

    for (const FilterResult& result : filtered.particles(32, {0, 2})) {
      EXPECT_TRUE(is_close(result.log_evidence, evidence, 1e-7));
      EXPECT_TRUE(is_close(result.least_ess, 32, 1e-7));
    }
  }
}

/// dx = (x slope - x^3 cubic) dt + 0.8 dW from N(0.2, 0.25), seen at `time`.
struct ScalarCase {
  [[nodiscard]] ModelOptions options(const std::string& drift) const {
    ModelOptions given = model_options(1, drift);
    given.drift.degree = 3;
    given.drift.matrix = {{slope}};
    given.drift.offset = {0};
    given.diffusion.scale = Numbers{0.8};
    given.observation.matrix = {{1}};
    given.observation.offset = {0};
    given.initial = {{0.2}, {{0.25}}};
    return given;
  }

  /// log p(y), by Fokker and Planck's equation on a grid. `likelihood` takes y and x.
  [[nodiscard]] double evidence(const std::function<double(double, double)>& likelihood) const {
    constexpr Index size = 281;
    constexpr double dx = 0.025;
    constexpr double dt = 2e-4;
    const Eigen::ArrayXd x = Eigen::ArrayXd::LinSpaced(size, -3.5, 3.5);
    const Eigen::ArrayXd f = slope * x - cubic * x.cube();
    Eigen::ArrayXd p = (-2 * (x - 0.2).square()).exp() / std::sqrt(std::numbers::pi / 2);
    for (Index row = 0; row < std::ssize(time); ++row) {
      for (Index n = row > 0 ? std::lround((time[row] - time[row - 1]) / dt) : 0; n > 0; --n) {
        const Eigen::ArrayXd flux = ((f * p).head(size - 1) + (f * p).tail(size - 1)) / 2 -
                                    0.32 * (p.tail(size - 1) - p.head(size - 1)) / dx;
        p.head(size - 1) -= dt / dx * flux;
        p.tail(size - 1) += dt / dx * flux;
      }
      for (Index i = 0; i < size && !std::isnan(values[row]); ++i) {
        p(i) *= likelihood(values[row], x(i));
      }
    }
    return std::log(p.sum() * dx);
  }

  double slope, cubic;
  Numbers values;
  Numbers time{0, 0.4, 1, 1.2, 2.4, 3};
};

/// The mean of the estimates of p(y) must be exp(`evidence`) to 2%, and have an error below 1%.
void expect_unbiased(const std::vector<FilterResult>& results, double evidence) {
  Numbers ratios;
  for (const FilterResult& result : results)
    ratios.push_back(std::exp(result.log_evidence - evidence));
  const double mean = as_vector(ratios).mean();
  EXPECT_NEAR(mean, 1, 0.02);
  EXPECT_LT((as_vector(ratios).array() - mean).matrix().norm() / as_vector(ratios).size(), 0.01);
}

TEST(Filters, ParticlesFindTheEvidenceOfADoubleWell) {
  const ScalarCase well{1.5, 1.5, {0.9, 1.1, NAN, 0.1, -1.2, -0.8}};
  ModelOptions options = well.options("polynomial");
  options.observation.noise = {0.5};
  Filtered filtered(options, well.time, as_vector(well.values));
  const Polynomial polynomial(1, 3, filtered.model.parameters, 0);
  polynomial.write(polynomial.to_internal(Matrix{{0, 1.5, 0, -1.5}}, filtered.model.units),
                   filtered.model.parameters.values());
  const double evidence = well.evidence([](double y, double x) {
    return std::exp(-2 * (y - x) * (y - x)) / std::sqrt(std::numbers::pi / 2);
  });
  expect_unbiased(filtered.particles(256, {0, 200}), evidence);
  // The guide alone is far off here, so it is the weights that are tested.
  EXPECT_LT(filtered.gaussian_evidence(), evidence - 0.5);
}

TEST(Filters, ParticlesFindTheEvidenceOfCountsWhichTheGaussianFilterNears) {
  const ScalarCase counts{-0.7, 0, {0, 3, NAN, 1, 6, 0}};
  ModelOptions options = counts.options("linear");
  options.observation.kind = "poisson";
  const Filtered filtered(options, counts.time, as_vector(counts.values));
  const double evidence = counts.evidence(
      [](double y, double x) { return std::exp(y * x - std::exp(x)) / std::tgamma(y + 1); });
  expect_unbiased(filtered.particles(64, {0, 200}), evidence);
  EXPECT_NEAR(filtered.gaussian_evidence(), evidence, 0.1);

  // An estimate depends on the seed and on its own stream, and not on which others run with it.
  const double fourth = filtered.particles(64, {0, 5})[3].log_evidence;
  EXPECT_EQ(filtered.particles(64, {3, 4})[0].log_evidence, fourth);
  EXPECT_NE(filtered.particles(64, {4, 5})[0].log_evidence, fourth);
  EXPECT_NE(filtered.particles(64, {3, 4}, 2)[0].log_evidence, fourth);
}

TEST(Filters, SayWhereAModelDivergesOrAGapIsTooLong) {
  const auto failure = [](double slope, double gap) -> std::pair<Failure, std::string> {
    const ScalarCase rows{slope, 0, {0, 1}, {0, gap}};
    try {
      const Filtered filtered(rows.options("linear"), rows.time, as_vector(rows.values));
      return {Failure::io, std::to_string(filtered.gaussian_evidence())};
    } catch (const Error& error) {
      return {error.failure(), error.what()};
    }
  };
  const auto [diverged, where] = failure(50, 100);
  EXPECT_EQ(diverged, Failure::numerical);
  EXPECT_TRUE(where.starts_with("The model diverges before row 1 of trial a")) << where;
  const auto [refused, why] = failure(-1, 1e6);
  EXPECT_EQ(refused, Failure::input);
  EXPECT_TRUE(why.starts_with("Trial a has a gap of 2.5e+06 typical gaps")) << why;
}

}  // namespace
}  // namespace hsde
