#include "model/drift/gaussian_process.hpp"

#include <numbers>

#include "base/fail.hpp"
#include "base/random.hpp"
#include "linalg/clusters.hpp"
#include "model/part.hpp"
#include "model/uncertainty.hpp"

namespace hsde {
namespace {

constexpr double jitter = 1e-7;  // on the diagonal of k(Z, Z)
constexpr Index sites_a_point = 8;
constexpr int waves_a_draw = 128;

/// Standard normal, and independent for each `index`.
Matrix normal_matrix(Index pair, Index index, Index rows, Index cols) {
  Draws<double> draws{0, first_report_step + pair};
  draws.unit.fill(static_cast<std::uint32_t>(1 + index));  // 0 has made the offsets
  const Batch<double> z(rows * cols);
  draws.normal(Purpose::weight_noise, 0, z);
  return Matrix::NullaryExpr(rows, cols, [&](Index i, Index j) { return z(i * cols + j)[0]; });
}

/// Minus the log of a prior under which the logarithms in `slot` are alike. Adds its gradient.
/// Without it, few data overfit a scale for each coordinate, and the bands are too narrow.
double pool(const Parameters& parameters, Slot slot, std::span<double> gradient) {
  constexpr double precision = 9;
  const Vector deviations =
      as_matrix(parameters[slot]).array() - as_matrix(parameters[slot]).mean();
  as_matrix(slot.in(gradient.data())) += precision * deviations;
  return precision * deviations.squaredNorm() / 2;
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

GaussianProcess::GaussianProcess(const GpSpec& spec, const ModelSpec& model, Parameters& parameters,
                                 Index inputs)
    : coefficients(parameters.add("drift.coefficients", model.dim, spec.inducing_points,
                                  model.learned.terms)),
      log_lengths(parameters.add("drift.log_lengths", model.dim + inputs, 1, model.learned.terms)),
      log_amplitudes(parameters.add("drift.log_amplitudes", model.dim, 1, model.learned.terms)),
      inducing(parameters.add("drift.inducing", spec.inducing_points, log_lengths.rows, false)),
      sites(parameters.add("drift.sites", sites_a_point * inducing.rows, inducing.cols, false)),
      duration(parameters.add("drift.duration", 1, 1, false)),
      covariances(parameters.add("drift.covariances", coefficients.size(), inducing.rows, false)),
      offsets(parameters.add("drift.offsets", Uncertainty::pairs, coefficients.size(), false)) {
  if (coefficients.size() > GpSpec::most_coefficients) {
    refuse(
        "A Gaussian process of {} states can have {} inducing points. Lower "
        "model.drift.inducing_points or model.latent_dim.",
        model.dim, GpSpec::most_coefficients / model.dim);
  }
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

void GaussianProcess::place(Parameters& parameters, const Matrix& points) const {
  as_matrix(parameters[inducing]) = cluster_centers(points, inducing.rows);
  for (Index k = 0; k < log_amplitudes.rows; ++k) set_floor(parameters, log_amplitudes.offset + k);
}

void GaussianProcess::survey(Parameters& parameters, const Diffusion& diffusion,
                             const Occupation& occupation) const {
  as_matrix(parameters[sites]) = occupation.points;
  parameters[duration](0) = occupation.duration;

  const Kernel k = kernel_at(parameters.values());
  const Matrix phi = product(k.whiten, k.to(occupation.points));
  const Matrix gram =
      occupation.duration / static_cast<double>(sites.rows) * product(phi, phi.transpose());
  const Index size = inducing.rows;
  Matrix information(coefficients.size(), coefficients.size());
  const Matrix precision = diffusion.precision(parameters);
  for_each_entry(view_of(precision), [&](Index i, Index j) {
    information.block(i * size, j * size, size, size) = precision(i, j) * gram;
  });
  condition(parameters, std::move(information));
}

std::function<Vector(const Vector&)> GaussianProcess::features(const Parameters& parameters) const {
  return [k = kernel_at(parameters.values())](const Vector& point) -> Vector {
    return k.whiten.lazyProduct(k.to(point.transpose()));
  };
}

Vector GaussianProcess::amplitudes(const Parameters& parameters) const {
  return as_matrix(parameters[log_amplitudes]).array().exp();
}

bool GaussianProcess::condition(Parameters& parameters, Matrix information) const {
  const Index size = inducing.rows;
  const Vector prior =
      amplitudes(parameters).array().pow(-2).replicate(1, size).reshaped<Eigen::RowMajor>();
  information.diagonal() += prior;
  const Matrix root = lower_inverse(covariance_root(information));  // the covariance is R^T R
  if (!root.allFinite()) return false;
  for (Index first = 0; first < root.cols(); first += size) {
    const Matrix own = root.middleCols(first, size);
    as_matrix(parameters[covariances]).middleRows(first, size) = product(own.transpose(), own);
  }
  as_matrix(parameters[offsets]) = product(balanced_normals(root.rows()), root);
  return true;
}

// With S = diag(s), S (G G^T)^-1 S = E diag(beta) E^T and Phi the integral of phi phi^T, it is
//
//     |S^-1 C|^2 / 2 + sum over j of (log det(I + beta_j Phi) + beta_j (T - tr Phi)) / 2
//
// The last term is the variance that the inducing points leave unexplained. The lengths and the
// amplitudes add their priors.
double GaussianProcess::penalty(const Parameters& parameters, const Diffusion& diffusion,
                                std::span<double> gradient) const {
  if (!parameters.learned(coefficients)) return 0;
  const Kernel k = kernel_at(parameters.values());
  const Matrix points = as_matrix(parameters[sites]);
  const double weight = parameters[duration](0) / static_cast<double>(sites.rows);
  const Matrix cross = k.to(points);
  const Matrix phi = product(k.whiten, cross);
  const Matrix gram = weight * product(phi, phi.transpose());
  const double unexplained = parameters[duration](0) - gram.trace();
  const Vector s = amplitudes(parameters);
  const auto [beta, axes] =
      principal_axes(s.asDiagonal() * diffusion.precision(parameters) * s.asDiagonal());

  const Matrix white = s.cwiseInverse().asDiagonal() * as_matrix(parameters[coefficients]);
  const Vector lengths = as_matrix(parameters[log_lengths]);
  double total = (white.squaredNorm() + lengths.squaredNorm()) / 2 +
                 pool(parameters, log_lengths, gradient) +
                 pool(parameters, log_amplitudes, gradient);
  as_matrix(coefficients.in(gradient.data())) += s.cwiseInverse().asDiagonal() * white;
  const Matrix identity = Matrix::Identity(gram.rows(), gram.rows());
  Matrix gram_bar = 0 * identity;
  Vector log_beta_bar(beta.size());
  for (Index j = 0; j < beta.size(); ++j) {
    const Matrix root = lower_inverse(covariance_root(identity + beta(j) * gram));
    const Matrix covariance = product(root.transpose(), root);
    total += beta(j) * unexplained / 2 - root.diagonal().array().log().sum();
    log_beta_bar(j) = beta(j) * (covariance.cwiseProduct(gram).sum() + unexplained) / 2;
    gram_bar += beta(j) / 2 * (covariance - identity);
  }
  const Matrix moment = 2 * product(axes * log_beta_bar.asDiagonal(), axes.transpose());
  as_matrix(log_amplitudes.in(gradient.data())) +=
      moment.diagonal() - white.rowwise().squaredNorm();
  diffusion.add_gradient(parameters, s.cwiseInverse().asDiagonal() * -moment * s.asDiagonal(),
                         gradient);
  const Matrix cross_bar = product(2 * weight * product(k.whiten.transpose(), gram_bar), phi);
  as_matrix(log_lengths.in(gradient.data())) +=
      lengths + k.to_adjoint(points, cross, cross_bar) -
      k.to_adjoint(as_matrix(parameters[inducing]), k.own, k.unwhitened(product(gram_bar, gram)));
  return total;
}

// Matheron's rule: a function of the prior, here random cosines, is moved so that it has the
// posterior's values at the inducing points. `to_kernel` moves it.
void GaussianProcess::draw(const Parameters& parameters, Index pair,
                           std::span<double> values) const {
  const auto at = [&](Slot slot) { return as_matrix(slot.in(values.data())); };
  const Index dim = coefficients.rows;
  const Kernel k = kernel_at(parameters.values());
  const Vector s = amplitudes(parameters);
  at(coefficients) +=
      as_matrix(parameters[offsets].middle_rows(pair, 1).reshaped(dim, inducing.rows)) +
      std::sqrt(jitter) * s.asDiagonal() *
          product(normal_matrix(pair, 0, dim, inducing.rows), k.whiten.transpose());

  const Matrix omega =
      normal_matrix(pair, 1, waves_a_draw, inducing.cols) * k.inverse_lengths.asDiagonal();
  at(frequencies) = omega.leftCols(dim);
  at(input_frequencies) = omega.rightCols(input_frequencies.cols);
  for (Index n = 0; n < waves_a_draw; ++n)
    at(phases)(n, 0) =
        2 * std::numbers::pi * uniform(0, Purpose::weights, first_report_step + pair, n);
  at(wave_amplitudes) =
      std::sqrt(2.0 / waves_a_draw) * s.asDiagonal() * normal_matrix(pair, 2, dim, waves_a_draw);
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
  Matrix points = as_matrix(parameters[inducing]);
  Vector lengths = k.inverse_lengths.cwiseInverse();
  for (Index j = 0; j < points.cols(); ++j) {
    const Standardization& own = j < dim ? units.states : units.inputs;
    const Index i = j < dim ? j : j - dim;
    points.col(j) = own.center[i] + own.scale[i] * points.col(j).array();
    lengths(j) *= own.scale[i];
  }
  const Vector speed = as_vector(velocity_units(units).scale);
  Matrix of_values = as_matrix(parameters[covariances]);
  for (Index i = 0; i < dim; ++i) {
    auto own = of_values.middleRows(i * inducing.rows, inducing.rows);
    own = speed(i) * speed(i) * product(k.root, product(own, k.root.transpose()));
  }
  arrays.push_back(named_matrix("drift.inducing_points", points));
  arrays.push_back(named_vector("drift.length_scales", lengths));
  arrays.push_back(named_vector("drift.amplitudes", speed.cwiseProduct(amplitudes(parameters))));
  arrays.push_back(named_matrix(
      "drift.values",
      speed.asDiagonal() * product(as_matrix(parameters[coefficients]), k.root.transpose())));
  arrays.push_back(named_matrix("drift.covariance", of_values));
  arrays.back().shape = {dim, inducing.rows, inducing.rows};
}

}  // namespace hsde
