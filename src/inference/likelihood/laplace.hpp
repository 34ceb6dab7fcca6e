#pragma once

#include "inference/likelihood/filter_loss.hpp"

// Laplace's approximation to the posterior of a few parameters, and draws from it.

namespace hsde {

/// R [n, n], whose rows are independent moves of one standard deviation: R^T R inverts `precision`.
/// An entry with no precision of its own does not move.
[[nodiscard]] Matrix principal_moves(const Matrix& precision);

/// The same, without the scales at `point` that the data cannot tell from zero. Their logarithms
/// are far from Gaussian, and they matter little.
[[nodiscard]] Matrix posterior_moves(Matrix precision, const Vector& point, const Vector& floors);

/// Fills row and column `i` of `hessian`, up to the diagonal, by central differences over `steps`.
/// The rows before it must be there. Collective.
void add_hessian_row(FilterLoss& loss, const Vector& point, const Vector& steps, Index i,
                     Matrix& hessian);

/// Shortens each of `moves` from `point` until the loss, in the mean of both sides, rises by at
/// most twice its `promised` nats. So a draw stays in a valley that bends. Collective.
[[nodiscard]] Matrix within_valley(FilterLoss& loss, const Vector& point, Matrix moves,
                                   const Vector& promised);

}  // namespace hsde
