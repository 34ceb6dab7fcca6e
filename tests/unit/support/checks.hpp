#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <span>

#include "base/batch.hpp"
#include "linalg/dense.hpp"
#include "linalg/parameters.hpp"

namespace hsde {

using Loss = std::function<double()>;
using Verdict = ::testing::AssertionResult;

/// Fails for NaN too.
[[nodiscard]] Verdict is_within(double error, double tolerance);

/// Whether no entry is off by more than `tolerance` times the largest of `expected`.
[[nodiscard]] Verdict is_close(const Matrix& actual, const Matrix& expected, double tolerance);
[[nodiscard]] Verdict is_close(const Numbers& actual, const Numbers& expected, double tolerance);
[[nodiscard]] Verdict is_close(double actual, double expected, double tolerance);

/// The derivative at 0, by central differences of fourth order.
[[nodiscard]] Matrix derivative(const std::function<Matrix(double)>& of, double step = 2e-4);

/// Whether `gradient` is that of `loss`, which reads `x`, to 1e-7 of its largest entry.
[[nodiscard]] Verdict is_gradient(std::span<const double> gradient, std::span<double> x,
                                  const Loss& loss);
/// The same for each learned block on its own, so that a large one cannot hide a small one.
[[nodiscard]] Verdict is_gradient(std::span<const double> gradient, Parameters& parameters,
                                  const Loss& loss);
/// The same for one lane. If `symmetric`, x moves with its transpose and the gradient is symmetric.
[[nodiscard]] Verdict is_gradient(ConstLanes<double> gradient, Lanes<double> x, Index lane,
                                  const Loss& loss, bool symmetric = false);

template <class Entry>
[[nodiscard]] Matrix lane_of(View<Entry> packs, Index lane) {
  Matrix matrix(packs.rows, packs.cols);
  for_each_entry(packs, [&](Index i, Index j) { matrix(i, j) = packs(i, j)[lane]; });
  return matrix;
}

template <class T>
void set_lane(Lanes<T> packs, Index lane, const Matrix& matrix) {
  for_each_entry(packs,
                 [&](Index i, Index j) { packs(i, j).set(lane, static_cast<T>(matrix(i, j))); });
}

template <class T>
void set_lanes(Lanes<T> packs, const Matrix& matrix) {
  for (Index lane = 0; lane < lanes<T>; ++lane) set_lane(packs, lane, matrix);
}

/// a b, compiled once.
[[nodiscard]] Matrix times(const Matrix& a, const Matrix& b);

}  // namespace hsde
