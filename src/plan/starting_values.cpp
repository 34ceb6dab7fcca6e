#include "plan/starting_values.hpp"

#include "deck/meaning.hpp"
#include "model/observation/likelihood.hpp"
#include "model/part.hpp"

namespace hsde {
namespace {

/// A read-out from the user's states to standardised channels, with the states' scales.
struct FirstReadout {
  AffineMap map;
  Matrix inverse;  // [K, D]
  Vector sd;       // zero for a state that no channel shows
};

Matrix correlation_of(const DataMoments& data) {
  const Index channels = data.channels.size();
  if (data.correlation.empty()) return Matrix::Identity(channels, channels);
  return Eigen::Map<const Matrix>(data.correlation.data(), channels, channels);
}

Vector given_offset(const ObservationOptions& given, Index channels) {
  return given.offset.empty() ? Vector::Zero(channels)
                              : given_vector(given.offset, channels, "model.observation.offset");
}

/// The given matrix, or the identity.
FirstReadout given_readout(const ObservationOptions& given, const DataMoments& data, Index dim) {
  const Index channels = data.channels.size();
  const Matrix matrix = given.matrix.empty()
                            ? Matrix::Identity(channels, dim)
                            : given_matrix(given.matrix, channels, dim, "model.observation.matrix");
  FirstReadout readout;
  readout.map = to_internal(data.channels).after({matrix, given_offset(given, channels)});
  readout.inverse = pseudo_inverse(readout.map.matrix);
  const Matrix cross = readout.inverse.lazyProduct(correlation_of(data));
  readout.sd = cross.cwiseProduct(readout.inverse).rowwise().sum().cwiseMax(0).cwiseSqrt();
  return readout;
}

/// The leading principal components, with unit variance.
FirstReadout component_readout(const ObservationOptions& given, const DataMoments& data,
                               Index dim) {
  constexpr double least_variance = 1e-4;
  const Index channels = data.channels.size();
  const auto [variances, axes] = principal_axes(correlation_of(data));
  FirstReadout readout{{Matrix::Zero(channels, dim), Vector::Zero(channels)},
                       Matrix::Zero(dim, channels),
                       Vector::Ones(dim)};
  for (Index k = 0; k < std::min(dim, channels); ++k) {
    const double sd = std::sqrt(std::max(variances(k), least_variance));
    readout.map.matrix.col(k) = axes.col(k) * sd;
    readout.inverse.row(k) = axes.col(k) / sd;
  }
  if (!given.offset.empty()) {
    readout.map.offset = (given_offset(given, channels) - as_vector(data.channels.center))
                             .cwiseQuotient(as_vector(data.channels.scale));
  }
  return readout;
}

/// The root of the diagonal of the given G G^T, times the root of the typical gap.
Vector given_step_sd(const DiffusionOptions& given, const DataMoments& data, Index dim) {
  constexpr const char* key = "model.diffusion.scale";
  const auto* numbers = std::get_if<Numbers>(&given.scale);
  const Vector sd =
      numbers != nullptr
          ? given_vector(*numbers, dim, key, true)
          : Vector(given_matrix(std::get<NumberRows>(given.scale), dim, dim, key).rowwise().norm());
  return sd * std::sqrt(data.typical_gap);
}

/// The initial mean and standard deviation of state `k`; zero if they are not given.
std::pair<double, double> given_start(const InitialOptions& given, Index dim, Index k) {
  return {given.mean.empty() ? 0 : given_vector(given.mean, dim, "model.initial.mean")(k),
          given.covariance.empty() ? 0
                                   : std::sqrt(given_matrix(given.covariance, dim, dim,
                                                            "model.initial.covariance")(k, k))};
}

/// The standard deviation of `inverse` e, for independent e with the given variances, in
/// those of the states.
/// A state that no channel shows gets `unseen`.
Vector projected_sd(const FirstReadout& readout, const Vector& variances, double unseen) {
  const Vector sd = readout.inverse.cwiseAbs2().lazyProduct(variances).cwiseSqrt();
  return (sd.array() > 0 && readout.sd.array() > 0)
      .select(sd.cwiseQuotient(readout.sd), unseen)
      .cwiseMax(least_sd)
      .cwiseMin(1);
}

/// A shift of the states would mix a fixed coefficient with a learned one of a higher degree.
bool keeps_origin(const ModelOptions& options) {
  const auto offset_alone = [&](const std::string& table) {
    return is_fixed(options, table + ".offset") && !is_fixed(options, table + ".matrix");
  };
  const bool mixes_terms =
      options.drift.kind == "polynomial" && !is_fixed(options, "drift.terms") &&
      (is_fixed(options, "drift.matrix") || is_fixed(options, "drift.offset") ||
       is_fixed(options, "drift.input_matrix"));
  return mixes_terms || pins_terms(options.drift) || offset_alone("drift") ||
         offset_alone("observation");
}

Numbers entries(const Matrix& matrix) {
  return {matrix.data(), matrix.data() + matrix.size()};
}

/// For channels that are linear in the states, but for noise.
StartingPoint linear_starting_point(const ModelOptions& options, const DataMoments& data,
                                    std::int64_t seed) {
  const Index dim = *options.latent_dim;
  const Index channels = data.channels.size();
  const bool components = starts_from_components(options, channels);
  FirstReadout readout =
      (components ? component_readout : given_readout)(options.observation, data, dim);

  // The change between neighbouring values is put down partly to noise, partly to diffusion.
  const Vector roughness = as_vector(data.roughness).cwiseMin(2);
  Vector noise = (roughness / 10).cwiseSqrt().cwiseMax(least_sd);
  if (!options.observation.noise.empty()) {
    noise = given_vector(options.observation.noise, channels, "model.observation.noise", true)
                .cwiseQuotient(as_vector(data.channels.scale));
  }
  const Vector wander = roughness * data.rows_a_gap / 4;
  const Vector diffusion = projected_sd(readout, wander, std::sqrt(wander.mean()));
  const Vector state_sd = projected_sd(readout, noise.cwiseAbs2(), 0.5);

  // Where the data do not set a state's scale, the deck does: by its initial mean, or else its
  // diffusion, or else its initial standard deviation.
  Vector scale = (readout.sd.array() > 0).select(readout.sd, 1);
  if (is_given(options.diffusion)) {
    const Vector implied = given_step_sd(options.diffusion, data, dim).cwiseQuotient(diffusion);
    for (Index k = 0; k < dim; ++k) {
      if (implied(k) <= 0 || (!components && readout.sd(k) > 0)) continue;
      scale(k) = implied(k);
      readout.map.matrix.col(k) /= implied(k);
      readout.inverse.row(k) *= implied(k);
    }
  }
  Vector data_center = -readout.inverse.lazyProduct(readout.map.offset);
  for (Index k = 0; k < dim; ++k) {
    if (readout.sd(k) > 0) continue;
    const auto [mean, sd] = given_start(options.initial, dim, k);
    data_center(k) = mean;
    if (mean != 0 || (sd > 0 && !is_given(options.diffusion)))
      scale(k) = mean != 0 ? std::abs(mean) : sd;
  }

  StartingPoint start;
  start.seed = seed;
  start.units = {
      data.typical_gap,
      data.channels,
      {keeps_origin(options) ? Numbers(dim, 0) : to_numbers(data_center), to_numbers(scale)},
      data.inputs};
  if (keeps_origin(options) || is_fixed(options, "drift.offset")) {
    start.units.inputs.center.assign(data.inputs.size(), 0);
  }
  const AffineMap internal = readout.map.after(to_user(start.units.states));
  const AffineMap projection =
      to_internal(start.units.states).after({readout.inverse, data_center});
  start.readout = entries(internal.matrix);
  start.readout_offset = to_numbers(internal.offset);
  start.noise = to_numbers(noise);
  start.diffusion = to_numbers(diffusion);
  start.projection = entries(projection.matrix);
  start.center = start.projection_offset = to_numbers(projection.offset);
  start.state_sd = to_numbers(state_sd);
  start.seen_states = components ? std::min(dim, channels) : dim;
  return start;
}

/// Sets the ceilings of `start` and their prior, and gives a read-out that was made for the log
/// link the same rates and slopes at x = 0.
void suggest_ceilings(const ObservationOptions& given, const DataMoments& data,
                      StartingPoint& start) {
  constexpr double least_headroom = 1e-3;
  constexpr double most_counts = 1e30;  // within single precision
  const Index channels = data.channels.size();
  Vector ceiling = as_vector(data.ceiling.center);
  start.ceiling_prior = data.ceiling.center;
  std::ranges::copy(data.ceiling.scale, std::back_inserter(start.ceiling_prior));
  if (given.kind == "binomial") ceiling.setConstant(start.exposure);
  if (!given.ceiling.empty()) {
    ceiling =
        start.exposure * given_vector(given.ceiling, channels, "model.observation.ceiling", true);
  }
  if (ceiling.maxCoeff() > most_counts) {
    refuse(R"(model.observation.ceiling is above {:g} counts in a typical row. Lower it, or use )"
           R"(the link "log", which has none.)",
           most_counts);
  }
  start.ceiling = to_numbers(ceiling);

  auto matrix =
      as_matrix(View<double>::dense(start.readout.data(), channels, start.units.states.size()));
  for (Index d = 0; d < channels; ++d) {
    const double room = 1 - std::exp(start.readout_offset[d]) / ceiling(d);
    const double headroom = room > 0 ? std::max(room, least_headroom) : 1;
    if (given.matrix.empty()) matrix.row(d) /= headroom;
    if (given.offset.empty()) start.readout_offset[d] -= std::log(headroom);
  }
}

// The log rates start as Gaussian channels would, with the moments of a log-normal count.
StartingPoint count_starting_point(const ModelOptions& options, const DataMoments& data,
                                   std::int64_t seed) {
  constexpr double least_mean = 1e-3;
  constexpr double widest_log_sd = 1.5;
  const Index dim = *options.latent_dim;
  const Index channels = data.channels.size();
  const Vector sd = as_vector(data.channels.scale);
  const Vector mean = as_vector(data.channels.center).cwiseMax(least_mean);
  const Vector log_sd = sd.cwiseQuotient(mean).array().square().log1p().sqrt().min(widest_log_sd);
  const Vector center = mean.array().log() - log_sd.array().square() / 2;
  DataMoments log_rates = data;
  log_rates.channels = {to_numbers(center.array() - std::log(data.exposure)), to_numbers(log_sd)};
  StartingPoint start = linear_starting_point(options, log_rates, seed);

  auto matrix = as_matrix(View<double>::dense(start.readout.data(), channels, dim));
  matrix = log_sd.asDiagonal() * matrix;
  Vector offset = center + log_sd.cwiseProduct(as_vector(start.readout_offset));
  if (options.observation.offset.empty() && options.observation.matrix.empty()) {
    offset += (log_sd.cwiseAbs2() - matrix.rowwise().squaredNorm()) / 2;  // keeps the mean count
  }
  start.readout_offset = to_numbers(offset);

  // Counts keep their zero, and are scaled by a power of two, so that they stay whole.
  const Vector scale =
      mean.cwiseMax(sd).unaryExpr([](double x) { return std::exp2(std::logb(x)); });
  start.units.channels = {Numbers(channels, 0), to_numbers(scale)};
  auto projection = as_matrix(View<double>::dense(start.projection.data(), dim, channels));
  start.projection_offset = to_numbers(as_vector(start.projection_offset) -
                                       projection.lazyProduct(mean.cwiseQuotient(sd)));
  projection = projection * scale.cwiseQuotient(sd).asDiagonal();
  start.farthest_guess = farthest_guess;
  start.exposure = data.exposure;
  if (options.observation.link == "logistic") suggest_ceilings(options.observation, data, start);
  return start;
}

}  // namespace

bool starts_from_components(const ModelOptions& options, Index channels) {
  return options.observation.matrix.empty() &&
         (*options.latent_dim != channels || options.observation.readout == "neural" ||
          counts_by(options.observation.kind));
}

StartingPoint starting_point(const ModelOptions& options, const DataMoments& data,
                             std::int64_t seed) {
  const bool counts = counts_by(options.observation.kind);
  return (counts ? count_starting_point : linear_starting_point)(options, data, seed);
}

}  // namespace hsde
