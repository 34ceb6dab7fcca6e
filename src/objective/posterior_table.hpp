#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "posterior/posterior.hpp"

namespace hsde {

/// A partition's posterior, in the user's units, at each distinct time of a row or of a cut.
struct PosteriorTable {
  std::vector<std::int64_t> trial;             // [n] among the fitted trials
  std::vector<double> time;                    // [n]
  std::vector<double> state_mean, state_sd;    // [n, K]
  std::vector<double> signal_mean, signal_sd;  // [n, D]

  [[nodiscard]] Index rows() const { return std::ssize(time); }
};

[[nodiscard]] PosteriorTable tabulate(const Model& model, const Posterior& posterior,
                                      const Partition& partition, std::span<const double> points);

}  // namespace hsde
