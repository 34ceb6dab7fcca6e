#include "linalg/spectrum.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>

namespace hsde {

std::vector<std::complex<double>> eigenvalues_of(const Matrix& matrix) {
  const Eigen::EigenSolver<Eigen::MatrixXd> solver(matrix, false);
  std::vector<std::complex<double>> values(solver.eigenvalues().begin(),
                                           solver.eigenvalues().end());
  std::ranges::sort(values, std::greater{}, [](auto z) { return std::pair(z.real(), z.imag()); });
  return values;
}

}  // namespace hsde
