#pragma once

#include <string>

#include "linalg/marginal.hpp"
#include "model/model.hpp"
#include "plan/plan.hpp"
#include "plan/starting_values.hpp"
#include "support/checks.hpp"

namespace hsde {

/// A seeded stream of test inputs, the same with every standard library and width of Pack.
class Samples {
 public:
  /// Uniform in (-1, 1).
  double number();
  Matrix matrix(Index rows, Index cols);
  Matrix symmetric(Index dim);
  /// With the given eigenvalues, and random eigenvectors.
  Matrix with_spectrum(const Vector& values);
  Matrix covariance(Index dim);

  template <class T>
  void fill(Lanes<T> packs) {
    for (Index lane = 0; lane < most_lanes; ++lane) {
      const Matrix entries = matrix(packs.rows, packs.cols);
      if (lane < lanes<T>) set_lane(packs, lane, entries);
    }
  }
  void fill(Marginal<double>& q);

  /// Moves each number, or each learned parameter, by up to `size`.
  void disturb(std::span<double> values, double size);
  /// Gives a Gaussian-process drift, if the model has one, random inducing points and sites.
  void survey(Model& model);
  void disturb(Parameters& parameters, double size);

 private:
  static constexpr Index most_lanes = 16;

  Index count_ = 0;
};

/// With the defaults filled in, and a small network.
[[nodiscard]] ModelOptions model_options(int dim, const std::string& drift,
                                         const std::string& diffusion = "diagonal");

[[nodiscard]] Units plain_units(Index dim, Index channels);
/// No two scales are alike, and no centre is zero.
[[nodiscard]] Units awkward_units(Index dim, Index channels);
/// Of correlated channels in awkward units.
[[nodiscard]] DataMoments awkward_moments(Index channels, Index inputs = 0);

[[nodiscard]] NumberRows to_rows(const Matrix& matrix);

}  // namespace hsde
