#include "api/probes.hpp"

#include <fmt/ranges.h>
#include "api/new_data.hpp"
#include "linalg/factor.hpp"
#include "rom/basis.hpp"

namespace hsde {
namespace {

/// probes = map(channels) + noise, in the user's units.
struct ProbeLaw {
  AffineMap map;
  Vector variance;  // of each sensor, and of what the modes leave out of its cell
};

ProbeLaw read_probes(const Fitted& fitted, const NewData& data) {
  const std::vector<std::string>& channels = fitted.plan.recipe.channels;
  const Basis basis(data.basis, channels);
  if (!fitted.basis.empty() && !basis.id.empty() && basis.id != fitted.basis)
    basis.file.fail(
        fmt::format("it is of another pod than the model's data, whose id is {}", fitted.basis));
  if (basis.used.size() != channels.size())
    refuse("The model has probes already. Use the run that was fitted.");
  const Index count = std::ssize(data.probes);
  ProbeLaw law{{Matrix(count, channels.size()), Vector(count)}, Vector(count)};
  for (Index n = 0; const Probe& probe : data.probes) {
    bool inside = probe.position.size() == basis.field.size();
    Index cell = 0;
    for (std::size_t axis = 0; inside && axis < basis.field.size(); ++axis) {
      inside = Range{0, basis.field[axis]}.contains(probe.position[axis]);
      cell = cell * basis.field[axis] + probe.position[axis];
    }
    if (!inside) {
      refuse(
          R"(The probe "{}" is at [{}], and the field is [{}]. Give an index from 0 for each axis.)",
          probe.name, fmt::join(probe.position, ", "), fmt::join(basis.field, ", "));
    }
    const Basis::Cells there = basis.read({cell, cell + 1});
    if (std::isnan(there.mean(0)))
      refuse(R"(The probe "{}" is in a masked cell. Move it.)", probe.name);
    if (!(probe.noise > 0 && std::isfinite(probe.noise)))
      refuse(R"(The probe "{}" has a noise of {}. Give a positive standard deviation.)", probe.name,
             probe.noise);
    law.map.matrix.row(n) = there.modes.col(0);
    law.map.offset(n) = there.mean(0);
    law.variance(n++) = probe.noise * probe.noise + there.left_out(0);
  }
  return law;
}

/// Copies every block, and gives those of the read-out and the noise their new rows. `weights`
/// takes the standardised channels to the probes, each of which has the `variance` of its own.
void extend(const Model& model, const Matrix& weights, const Vector& variance, Model& probed) {
  const Index count = weights.rows();
  const Vector noise = as_vector(model.likelihood->noise(model.parameters, model.units))
                           .cwiseQuotient(as_vector(model.units.channels.scale));
  const Vector log_noise =
      (variance + weights.cwiseAbs2().lazyProduct(noise.cwiseAbs2())).array().log() / 2;
  for (const auto& [name, slot, learned] : probed.parameters.blocks()) {
    const Matrix old = as_matrix(model.parameters[model.parameters.slot(name)]);
    auto values = as_matrix(probed.parameters[slot]);
    values.topRows(old.rows()) = old;
    if (slot.rows == old.rows()) continue;
    if (name == "observation.noise_factor") {
      for (Index n = 0; n < count; ++n)
        values(packed_diagonal(model.channels() + n), 0) = log_noise(n);
    } else if (name == "observation.log_noise") {
      values.bottomRows(count) = log_noise;
    } else if (name == "observation.log_dof") {
      values.bottomRows(count).setConstant(old.maxCoeff());
    } else {
      values.bottomRows(count) = product(weights, old);
    }
  }
}

}  // namespace

FittedModel with_probes(MPI_Comm comm, const FittedModel& model, const NewData& data) {
  if (data.probes.empty()) return model;
  Fitted fitted = model.contents();
  Recipe recipe = fitted.plan.recipe;
  Standardization& units = recipe.units.channels;
  if (!is_new(data)) refuse("Probes need their data. Give --data.");
  if (fitted.plan.model.has_counts() || !units.log_scale.empty() ||
      recipe.deck.data.transform != "none")
    refuse(
        "Probes need a model of the coefficients as they are. Fit with model.observation.log_scale "
        "= [], and no transform.");
  ProbeLaw law;
  Communicator(comm).together([&] { law = read_probes(fitted, data); });

  const AffineMap from_internal =
      law.map.after({as_vector(units.scale).asDiagonal(), as_vector(units.center)});
  const Vector scale = (from_internal.matrix.rowwise().squaredNorm() + law.variance).cwiseSqrt();
  for (Index n = 0; const Probe& probe : data.probes) {
    if (std::ranges::count(recipe.channels, probe.name) > 0)
      refuse(R"(The probe "{}" has the name of another, or of a channel. Rename it.)", probe.name);
    recipe.channels.push_back(probe.name);
    units.center.push_back(from_internal.offset(n));
    units.scale.push_back(scale(n++));
  }
  const auto probed = [&](const Model& old, Recipe& own) {
    own.channels = recipe.channels;
    own.units.channels = units;
    // Given values were for the start of the fit, and have no rows for the probes.
    ObservationOptions& given = own.deck.model.observation;
    given.matrix = given.correlation = {};
    given.offset = given.noise = {};
    std::shared_ptr<Model> made = Plan(own).make_model();
    extend(old, scale.cwiseInverse().asDiagonal() * from_internal.matrix,
           law.variance.cwiseQuotient(scale.cwiseAbs2()), *made);
    if (old.uncertainty.of == Uncertainty::Of::weights) made->uncertainty = old.uncertainty;
    return made;
  };
  fitted.values = probed(model.contents().model(), recipe);
  fitted.plan = Plan(recipe);
  for (Rival& rival : fitted.rivals) rival.model = probed(*rival.model, rival.recipe);
  return FittedModel(std::make_shared<const Fitted>(std::move(fitted)));
}

}  // namespace hsde
