#include "plan/drift_errors.hpp"

#include <algorithm>

namespace hsde {
namespace {

/// Takes `state` from the time of `row` to the next, by Runge and Kutta's classical step. Returns
/// the derivative of that map.
Matrix step_to_next_row(const RegressedDrift& drift, const SmoothStates& known, Index row,
                        Vector& state) {
  const double h = known.time[row + 1] - known.time[row];
  const Index dim = state.size(), units = drift.layer.offset.size();
  Matrix at = known.variables.row(row);
  Matrix start(1 + dim, dim);  // the state, above the transposed derivative
  start << state.transpose(), Matrix::Identity(dim, dim);
  Matrix stage = start, end = start, move = start;
  for (const auto& [weight, next] : {std::pair{1.0, 0.5}, {2, 0.5}, {2, 1}, {1, 0}}) {
    at.leftCols(dim) = stage.row(0);
    const Matrix features = drift.features(at);
    const Vector slopes = 1 - features.row(0).segment(at.cols(), units).array().square();
    const Matrix inner = drift.layer.matrix.leftCols(dim).transpose() * slopes.asDiagonal();
    const Matrix jacobian = drift.solution.topRows(dim) +
                            inner.lazyProduct(drift.solution.middleRows(at.cols(), units));
    move << features.lazyProduct(drift.solution), stage.bottomRows(dim).lazyProduct(jacobian);
    end += weight / 6 * h * move;
    stage = start + next * h * move;
  }
  state = end.row(0);
  return end.bottomRows(dim).transpose();
}

}  // namespace

// The flow stretches noise as it does the errors, so each is judged by the spread along its path.
double diffusion_for_errors(const RegressedDrift& drift, const SmoothStates& known,
                            const Vector& variances) {
  constexpr double astray = 0.3;  // from where an error no longer grows as a small one does
  const Index dim = drift.solution.cols();
  const auto states = known.variables.leftCols(dim);
  const Index count = std::min<Index>(known.size(), 256),
              leads = std::min<Index>(8 * known.rows_a_turn, 600);
  Numbers sizes;
  for (Index n = 0; n < count; ++n) {
    Index row = n * known.size() / count;
    const Index last = std::min(row + leads, known.run_end[row] - 1);
    Vector state = states.row(row);
    Matrix spread = Matrix::Zero(dim, dim);
    for (; row < last && (state.transpose() - states.row(row)).norm() < astray; ++row) {
      const Matrix tangent = step_to_next_row(drift, known, row, state);
      spread = product(product(tangent, spread), tangent.transpose());
      spread.diagonal().array() += (known.time[row + 1] - known.time[row]) * variances(row);
    }
    for (Index k = 0; k < dim; ++k) {
      const double size = std::abs(state(k) - states(row, k)) / std::sqrt(spread(k, k));
      if (std::isfinite(size)) sizes.push_back(size);
    }
  }
  std::ranges::sort(sizes);
  return sizes.empty() ? 1 : sizes[sizes.size() * 9 / 10] / 1.645;
}

}  // namespace hsde
