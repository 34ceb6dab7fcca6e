#include "model/drift/gaussian_process.hpp"

#include <numbers>

#include "base/random.hpp"
#include "linalg/clusters.hpp"
#include "model/part.hpp"

namespace hsde {
namespace {

constexpr double jitter = 1e-7;  // on the diagonal of k(Z, Z)
constexpr Index sites_a_point = 8;
constexpr int waves_a_draw = 128;

/// Standard normal, and independent for each `index`.
Matrix normal_matrix(const WeightDraw& key, Index index, Index rows, Index cols) {
  Draws<double> draws{key.seed, key.step};
  draws.unit.fill(static_cast<std::uint32_t>(index));
  const Batch<double> z(rows * cols);
  draws.normal(Purpose::weight_noise, 0, z);
  return Matrix::NullaryExpr(rows, cols, [&](Index i, Index j) { return z(i * cols + j)[0]; });
}

}  // namespace

/// k, for some lengths.
struct GaussianProcess::Kernel {
  Kernel(const Matrix& points, const Vector& log_lengths)
      : inverse_lengths((-log_lengths).array().exp()),
        scaled(points * inverse_lengths.asDiagonal()),
        own(to(points)),
        root(covariance_root(own + jitter * Matrix::Identity(own.rows(), own.rows()))),
        whiten(lower_inverse(root)) {}

  /// k(Z, points).
  [[nodiscard]] Matrix to(const Matrix& points) const {
    Matrix exponent = Matrix::Zero(scaled.rows(), points.rows());
    for (Index j = 0; j < scaled.cols(); ++j) exponent -= squared_distances(points, j) / 2;
    return exponent.array().max(-100).exp();
  }

  /// The gradient of the log lengths, from that of `values` = to(points).
  [[nodiscard]] Vector to_adjoint(const Matrix& points, const Matrix& values,
                                  const Matrix& values_bar) const {
    const Matrix exponent_bar = values.cwiseProduct(values_bar);
    return Vector::NullaryExpr(scaled.cols(), [&](Index j) {
      return exponent_bar.cwiseProduct(squared_distances(points, j)).sum();
    });
  }

  /// L^-T a L^-1.
  [[nodiscard]] Matrix unwhitened(const Matrix& a) const {
    return product(whiten.transpose(), product(a, whiten));
  }

  /// Along coordinate `j`, in lengths.
  [[nodiscard]] Matrix squared_distances(const Matrix& points, Index j) const {
    const Eigen::RowVectorXd others = inverse_lengths(j) * points.col(j);
    Matrix squares(scaled.rows(), others.size());
    for (Index m = 0; m < scaled.rows(); ++m)
      squares.row(m) = (others.array() - scaled(m, j)).square();
    return squares;
  }

  Vector inverse_lengths;
  Matrix scaled, own, root, whiten;  // Z in lengths; k(Z, Z); L; its inverse
};

/// With S = diag(s) and S (G G^T)^-1 S = E diag(beta) E^T, the rows of E^T S^-1 C are independent.
/// Row j has the covariance (I + beta_j gram)^-1.
struct GaussianProcess::Modes {
  [[nodiscard]] Matrix covariance(Index j) const { return product(roots[j].transpose(), roots[j]); }

  Vector amplitudes, beta;
  Matrix axes;
  std::vector<Matrix> roots;  // lower triangular, with R^T R that covariance
};

GaussianProcess::GaussianProcess(const GpSpec& spec, const ModelSpec& model, Parameters& parameters,
                                 Index inputs)
    : coefficients(parameters.add("drift.coefficients", model.dim, spec.inducing_points,
                                  model.learned.terms)),
      log_lengths(parameters.add("drift.log_lengths", model.dim + inputs, 1, model.learned.terms)),
      log_amplitudes(parameters.add("drift.log_amplitudes", model.dim, 1, model.learned.terms)),
      inducing(parameters.add("drift.inducing", spec.inducing_points, log_lengths.rows, false)),
      sites(parameters.add("drift.sites", sites_a_point * inducing.rows, inducing.cols, false)),
      duration(parameters.add("drift.duration", 1, 1, false)),
      precision(parameters.add("drift.precision", model.dim, model.dim, false)),
      gram(parameters.add("drift.gram", inducing.rows, inducing.rows, false)) {
  ModelSpec fixed = model;
  fixed.learned.network = false;
  Units units;
  units.inputs.scale.resize(inputs);
  waves = make_network_term({{waves_a_draw}, Activation::cosine, 0.0}, fixed, model.dim, parameters,
                            units);
  frequencies = parameters.slot("drift.layer1.weight");
  input_frequencies =
      inputs > 0 ? parameters.slot("drift.layer1.input_weight") : Slot{0, frequencies.rows, 0};
  phases = parameters.slot("drift.layer1.bias");
  wave_amplitudes = parameters.slot("drift.layer2.weight");
}

GaussianProcess::Kernel GaussianProcess::kernel_at(std::span<const double> values) const {
  return {as_matrix(inducing.in(values.data())), as_matrix(log_lengths.in(values.data()))};
}

GaussianProcess::Modes GaussianProcess::modes_at(const Parameters& parameters,
                                                 const Matrix& its_gram) const {
  const Vector s = as_matrix(parameters[log_amplitudes]).array().exp();
  auto [beta, axes] =
      principal_axes(s.asDiagonal() * as_matrix(parameters[precision]) * s.asDiagonal());
  Modes modes{s, beta, axes, {}};
  for (const double b : beta) {
    modes.roots.push_back(
        lower_inverse(covariance_root(Matrix::Identity(gram.rows, gram.rows) + b * its_gram)));
  }
  return modes;
}

void GaussianProcess::place(Parameters& parameters, const Matrix& points) const {
  as_matrix(parameters[inducing]) = cluster_centers(points, inducing.rows);
  for (Index k = 0; k < log_amplitudes.rows; ++k) set_floor(parameters, log_amplitudes.offset + k);
}

void GaussianProcess::survey(Parameters& parameters, const Occupation& occupation) const {
  const Index count = occupation.points.rows();
  for (Index n = 0; n < sites.rows; ++n)
    as_matrix(parameters[sites]).row(n) = occupation.points.row(n * count / sites.rows);
  parameters[duration](0) = occupation.duration;
  as_matrix(parameters[precision]) = occupation.precision;

  const Kernel k = kernel_at(parameters.values());
  Matrix sum = Matrix::Zero(gram.rows, gram.rows);
  for (Index first = 0; first < count; first += sites.rows) {
    const Matrix phi = product(
        k.whiten, k.to(occupation.points.middleRows(first, std::min(sites.rows, count - first))));
    sum += product(phi, phi.transpose());
  }
  as_matrix(parameters[gram]) = occupation.duration / static_cast<double>(count) * sum;
}

// |S^-1 C|^2 / 2 + sum over j of (log det(I + beta_j gram) + beta_j (T - tr gram)) / 2. The last
// term is the variance that the inducing points leave unexplained. The lengths have the prior
// log-normal(0, 1).
double GaussianProcess::penalty(const Parameters& parameters, std::span<double> gradient) const {
  if (!parameters.learned(coefficients)) return 0;
  const Kernel k = kernel_at(parameters.values());
  const Matrix points = as_matrix(parameters[sites]);
  const double weight = parameters[duration](0) / static_cast<double>(sites.rows);
  const Matrix cross = k.to(points);
  const Matrix phi = product(k.whiten, cross);
  const Matrix its_gram = weight * product(phi, phi.transpose());
  const double unexplained = parameters[duration](0) - its_gram.trace();
  const Modes modes = modes_at(parameters, its_gram);

  const Vector inverse = modes.amplitudes.cwiseInverse();
  const Matrix white = inverse.asDiagonal() * as_matrix(parameters[coefficients]);
  const Vector lengths = as_matrix(parameters[log_lengths]);
  double total = (white.squaredNorm() + lengths.squaredNorm()) / 2;
  as_matrix(coefficients.in(gradient.data())) += inverse.asDiagonal() * white;
  Vector amplitudes_bar = -white.rowwise().squaredNorm();
  Matrix gram_bar = Matrix::Zero(gram.rows, gram.rows);
  for (Index j = 0; j < modes.beta.size(); ++j) {
    const double beta = modes.beta(j);
    const Matrix covariance = modes.covariance(j);
    total += beta * unexplained / 2 - modes.roots[j].diagonal().array().log().sum();
    amplitudes_bar += beta * (covariance.cwiseProduct(its_gram).sum() + unexplained) *
                      modes.axes.col(j).cwiseAbs2();
    gram_bar += beta / 2 * (covariance - Matrix::Identity(gram.rows, gram.rows));
  }
  as_matrix(log_amplitudes.in(gradient.data())) += amplitudes_bar;
  const Matrix cross_bar = product(2 * weight * product(k.whiten.transpose(), gram_bar), phi);
  as_matrix(log_lengths.in(gradient.data())) +=
      lengths + k.to_adjoint(points, cross, cross_bar) -
      k.to_adjoint(as_matrix(parameters[inducing]), k.own,
                   k.unwhitened(product(gram_bar, its_gram)));
  return total;
}

void GaussianProcess::solve_mean(Parameters& parameters, std::span<const double> gradient) const {
  const Modes modes = modes_at(parameters, as_matrix(parameters[gram]));
  const Matrix mixing = modes.amplitudes.asDiagonal() * modes.axes;
  Matrix move = product(mixing.transpose(), as_matrix(coefficients.in(gradient.data())));
  for (Index j = 0; j < move.rows(); ++j) move.row(j) = product(move.row(j), modes.covariance(j));
  as_matrix(parameters[coefficients]) -= product(mixing, move);
}

// Matheron's rule: a function of the prior, here random cosines, is moved so that it has the
// posterior's values at the inducing points. `to_kernel` moves it.
void GaussianProcess::draw(const Parameters& parameters, const WeightDraw& key,
                           std::span<double> values) const {
  const Index dim = coefficients.rows;
  const Kernel k = kernel_at(parameters.values());
  const Modes modes = modes_at(parameters, as_matrix(parameters[gram]));
  Matrix white = normal_matrix(key, 0, dim, inducing.rows);
  for (Index j = 0; j < dim; ++j) white.row(j) = product(white.row(j), modes.roots[j]);
  as_matrix(coefficients.in(values.data())) +=
      modes.amplitudes.asDiagonal() *
      (product(modes.axes, white) +
       std::sqrt(jitter) *
           product(normal_matrix(key, 1, dim, inducing.rows), k.whiten.transpose()));

  const Matrix omega =
      normal_matrix(key, 2, waves_a_draw, inducing.cols) * k.inverse_lengths.asDiagonal();
  as_matrix(frequencies.in(values.data())) = omega.leftCols(dim);
  as_matrix(input_frequencies.in(values.data())) = omega.rightCols(input_frequencies.cols);
  for (Index n = 0; n < waves_a_draw; ++n) {
    values[phases.offset + n] =
        2 * std::numbers::pi * uniform(key.seed, Purpose::weights, key.step, n);
  }
  as_matrix(wave_amplitudes.in(values.data())) = std::sqrt(2.0 / waves_a_draw) *
                                                 modes.amplitudes.asDiagonal() *
                                                 normal_matrix(key, 3, dim, waves_a_draw);
}

void GaussianProcess::to_kernel(std::span<double> values) const {
  const auto at = [&](Slot slot) { return as_matrix(slot.in(values.data())); };
  const Kernel k = kernel_at(values);
  Matrix c = at(coefficients);
  if (at(wave_amplitudes)(0, 0) != 0) {
    Matrix omega(waves_a_draw, inducing.cols);
    omega.leftCols(frequencies.cols) = at(frequencies);
    omega.rightCols(input_frequencies.cols) = at(input_frequencies);
    const Matrix angles = product(omega, at(inducing).transpose()).colwise() + Vector(at(phases));
    c -= product(product(at(wave_amplitudes), angles.array().cos()), k.whiten.transpose());
  }
  at(coefficients) = product(c, k.whiten);
  at(log_lengths) = k.inverse_lengths.cwiseAbs2();
}

void GaussianProcess::from_kernel(const Parameters& parameters, std::span<double> gradient) const {
  if (!parameters.learned(coefficients)) return;
  const Kernel k = kernel_at(parameters.values());
  auto c_bar = as_matrix(coefficients.in(gradient.data()));
  auto lengths_bar = as_matrix(log_lengths.in(gradient.data()));
  c_bar = product(c_bar, k.whiten.transpose());
  // Cholesky's adjoint keeps the lower triangle of L^T L_bar, with half its diagonal.
  Matrix lower = product(as_matrix(parameters[coefficients]).transpose(), -c_bar)
                     .triangularView<Eigen::Lower>();
  lower.diagonal() /= 2;
  lengths_bar = k.to_adjoint(as_matrix(parameters[inducing]), k.own, k.unwhitened(lower)) -
                2 * k.inverse_lengths.cwiseAbs2().cwiseProduct(Vector(lengths_bar));
}

void GaussianProcess::describe(const Parameters& parameters, const Units& units,
                               std::vector<NamedArray>& arrays) const {
  const Index dim = coefficients.rows;
  const Kernel k = kernel_at(parameters.values());
  const Modes modes = modes_at(parameters, as_matrix(parameters[gram]));
  Matrix points = as_matrix(parameters[inducing]);
  Vector lengths = k.inverse_lengths.cwiseInverse();
  for (Index j = 0; j < points.cols(); ++j) {
    const Standardization& own = j < dim ? units.states : units.inputs;
    const Index i = j < dim ? j : j - dim;
    points.col(j) = own.center[i] + own.scale[i] * points.col(j).array();
    lengths(j) *= own.scale[i];
  }
  const Vector speed = as_vector(velocity_units(units).scale);
  const Vector amplitudes = speed.cwiseProduct(modes.amplitudes);
  Matrix covariances = Matrix::Zero(dim * gram.rows, gram.rows);
  for (Index j = 0; j < dim; ++j) {
    const Matrix root = product(modes.roots[j], k.root.transpose());
    const Matrix covariance = product(root.transpose(), root);
    for (Index i = 0; i < dim; ++i) {
      covariances.middleRows(i * gram.rows, gram.rows) +=
          std::pow(amplitudes(i) * modes.axes(i, j), 2) * covariance;
    }
  }
  arrays.push_back(named_matrix("drift.inducing_points", points));
  arrays.push_back(named_vector("drift.length_scales", lengths));
  arrays.push_back(named_vector("drift.amplitudes", amplitudes));
  arrays.push_back(named_matrix(
      "drift.values",
      speed.asDiagonal() * product(as_matrix(parameters[coefficients]), k.root.transpose())));
  arrays.push_back(named_matrix("drift.covariance", covariances));
  arrays.back().shape = {dim, gram.rows, gram.rows};
}

}  // namespace hsde
