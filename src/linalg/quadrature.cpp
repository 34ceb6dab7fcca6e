#include "linalg/quadrature.hpp"

#include "linalg/dense.hpp"

namespace hsde {
namespace {

/// Golub and Welsch: the nodes are the eigenvalues of the Jacobi matrix of the law's polynomials.
template <class Coupling>
Quadrature from_recurrence(Index nodes, double center, Coupling coupling) {
  Matrix jacobi = center * Matrix::Identity(nodes, nodes);
  for (Index n = 1; n < nodes; ++n) {
    jacobi(n, n - 1) = jacobi(n - 1, n) = coupling(static_cast<double>(n));
  }
  const auto [values, vectors] = principal_axes(jacobi);
  return {to_numbers(values), to_numbers(vectors.row(0).cwiseAbs2())};
}

}  // namespace

// Legendre's recurrence, with the last coupling changed to put eigenvalues at both ends.
Quadrature gauss_lobatto(Index nodes) {
  return from_recurrence(nodes, 0.5, [last = static_cast<double>(nodes - 1)](double n) {
    return std::sqrt(n < last ? n * n / (4 * n * n - 1) : n / (2 * n - 1)) / 2;
  });
}

Quadrature gauss_hermite(Index nodes) {
  return from_recurrence(nodes, 0, [](double n) { return std::sqrt(n); });
}

}  // namespace hsde
