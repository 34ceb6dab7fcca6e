#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "linalg/dense.hpp"
#include "parallel/communicator.hpp"

namespace hsde {

/// The mean and covariance of the noise-free channels at each time, on every rank.
struct CoefficientMoments {
  std::vector<std::string> channels;
  Numbers time;
  Matrix means;        // [T, D]
  Matrix covariances;  // [T, D * D]
};

/// From a forecast.h5, for one `trial`; or from a samples.h5, over its paths or of one `path`.
/// Collective.
[[nodiscard]] CoefficientMoments read_moments(const Communicator& comm,
                                              const std::filesystem::path& file,
                                              const std::optional<std::string>& trial,
                                              std::optional<Index> path, const Notify& notify);

}  // namespace hsde
