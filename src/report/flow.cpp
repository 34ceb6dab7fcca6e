#include <algorithm>
#include <cmath>

#include "analysis/vector_field.hpp"
#include "filter/gaussian.hpp"
#include "linalg/dense.hpp"
#include "report/report.hpp"

namespace hsde {
namespace {

/// All of a short posterior, or stretches spread over a long one.
Matrix visited_states(const Hdf5Reader& file, Index dim) {
  constexpr Index stretches = 32, longest = 128;
  const Index rows = file.shape("posterior/latent_mean")[0];
  Numbers states;
  for (Index n = 0; n < stretches; ++n) {
    Range stretch = even_part(rows, n, stretches);
    if (stretch.size() == 0) continue;
    stretch.end = std::min(stretch.end, stretch.begin + longest);
    const Numbers part = file.read<double>("posterior/latent_mean", stretch);
    states.insert(states.end(), part.begin(), part.end());
  }
  return Eigen::Map<const Matrix>(states.data(), std::ssize(states) / dim, dim);
}

Matrix grid_about(const Matrix& visited, const Standardization& units) {
  const Index dim = visited.cols();
  const Index side = dim == 1 ? 201 : 41;
  Matrix grid(dim == 1 ? side : side * side, dim);
  for (Index k = 0; k < dim; ++k) {
    const double low = visited.col(k).minCoeff();
    const double high = visited.col(k).maxCoeff();
    const double margin =
        0.15 * (units.is_log(k) ? high - low : std::max(high - low, units.scale[k]));
    const double least = units.is_log(k) ? std::max(low - margin, low / 2) : low - margin;
    for (Index n = 0; n < grid.rows(); ++n) {
      const auto place = static_cast<double>(k == dim - 1 ? n % side : n / side);
      grid(n, k) = std::lerp(least, high + margin, place / static_cast<double>(side - 1));
    }
  }
  return grid;
}

}  // namespace

void write_flow(const Communicator& comm, const Fitted& fitted, const std::filesystem::path& path) {
  require_autonomous(fitted.plan.model);
  const Model& model = fitted.model();
  const Index dim = model.dim();
  Matrix visited(0, dim);
  Matrix positions(0, dim);
  DriftValues drift;
  comm.on_root([&] {
    visited = visited_states(Hdf5Reader(fitted.file, Hdf5Reader::Origin::hsde), dim);
    positions = dim <= 2 ? grid_about(visited, model.units.states) : visited;
    drift = drift_values(model, positions, Vector::Zero(model.inputs()));
  });
  Hdf5Writer file(comm);
  file.add_rows("visited", entries_of(visited), {dim});
  file.add_rows("position", entries_of(positions), {dim});
  file.add_rows("drift", drift.mean, {dim});
  if (model.uncertainty.of != Uncertainty::Of::nothing) file.add_rows("drift_sd", drift.sd, {dim});
  file.add_counting("state", dim);
  file.name_axes({"visited"}, {"row", "state"});
  file.name_axes({"position", "drift*"}, {"point", "state"});
  file.write(path);
}

}  // namespace hsde
