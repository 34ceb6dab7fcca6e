#pragma once

#include "data/dataset.hpp"
#include "model/units.hpp"

namespace hsde {

/// `options`, for a model of so many `states` that least squares fit.
[[nodiscard]] Options for_surface(Options options, int states);

/// If the data are smooth and lie on a surface of two to four dimensions: the least such number,
/// and the next. Any rough `units` serve. Collective.
[[nodiscard]] std::vector<int> surface_dimensions(const Dataset& data, const Options& options,
                                                  const Units& units);

}  // namespace hsde
