#include "model/starting_point.hpp"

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

}  // namespace

bool starts_from_components(const ModelOptions& options, Index channels) {
  return options.observation.matrix.empty() &&
         (*options.latent_dim != channels || options.observation.kind == "poisson");
}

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

  // Where the data do not set a state's scale, a given diffusion does.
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
  const Vector data_center = -readout.inverse.lazyProduct(readout.map.offset);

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

}  // namespace hsde
