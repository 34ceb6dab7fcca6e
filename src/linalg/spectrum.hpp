#pragma once

#include <complex>
#include <vector>

#include "linalg/dense.hpp"

namespace hsde {

/// By falling real part, and then falling imaginary part.
[[nodiscard]] std::vector<std::complex<double>> eigenvalues_of(const Matrix& matrix);

}  // namespace hsde
