#pragma once

#include <array>
#include <limits>

#include "linalg/quadrature.hpp"
#include "model/observation/likelihood.hpp"
#include "model/observation/readout.hpp"

namespace hsde {

/// -log p of a cell as a function of its a = c x + b; or the mean of that over a Gaussian a.
template <class T>
struct CellLoss {
  Pack<T> value = 0;
  Pack<T> slope = 0;                           // in a, or in its mean
  std::array<Pack<T>, 2> parameter_bar{0, 0};  // in the law's own parameters
  Pack<T> curvature = 0;                       // of a mean: its derivative in Var a / 2

  CellLoss& operator+=(const CellLoss& other) {
    value += other.value;
    slope += other.slope;
    curvature += other.curvature;
    for (const int i : {0, 1}) parameter_bar[i] += other.parameter_bar[i];
    return *this;
  }
};

/// A likelihood whose cells are independent, and each a law of one number a = c x + b. `Law` gives
///
///     CellLoss<T> cell(channel, mean of a, variance of a, row, whether to differentiate)
///
/// in closed form, or else by handing its loss at a point to `expectation`.
template <class T, class Law>
class ScalarKernel : public LikelihoodKernel<T> {
 public:
  /// The two `slots` are of the law's parameters, one a channel; either may be empty.
  ScalarKernel(const Readout& of, WorkingParameters<T>& parameters, std::array<Slot, 2> slots)
      : readout(of, parameters), bars_{parameters.bar(slots[0]), parameters.bar(slots[1])} {
    for (auto* column : {&mean_, &variance_, &mean_bar_, &curvature_})
      *column = Batch<T>(of.offset.rows);
  }

  Pack<T> expected_loss(const Marginal<T>& q, const Observed<T>& y, Marginal<T>* q_bar) final {
    const Pack<T> loss = sum_over_channels(q, y, q_bar != nullptr);
    if (q_bar != nullptr) readout.pull_back(q, mean_bar_, curvature_, *q_bar);
    return loss;
  }

  // The loss is concave in a heavy tail, and for a low count near a ceiling.
  Pack<T> convex_loss(const Marginal<T>& q, const Observed<T>& y, Marginal<T>& q_bar) final {
    const Pack<T> loss = sum_over_channels(q, y, true);
    for (Index d = 0; d < curvature_.rows; ++d) curvature_(d) = max(curvature_(d), 0);
    readout.pull_back(q, mean_bar_, curvature_, q_bar);
    return loss;
  }

 protected:
  /// Of `loss_at`(a), by Gauss-Hermite quadrature. The gradients are exactly those of the rule.
  template <class LossAt>
  [[nodiscard]] CellLoss<T> expectation(Pack<T> mean, Pack<T> variance, bool differentiate,
                                        LossAt loss_at) const {
    if (!differentiate && !any_less(Pack<T>(0), variance)) return loss_at(mean);  // of particles
    const Pack<T> sd = sqrt(max(variance, std::numeric_limits<T>::epsilon()));
    CellLoss<T> total;
    for (std::size_t n = 0; n < rule.nodes.size(); ++n) {
      const auto z = static_cast<T>(rule.nodes[n]);
      const auto weight = static_cast<T>(rule.weights[n]);
      const CellLoss<T> at = loss_at(mean + z * sd);
      total.value += weight * at.value;
      total.slope += weight * at.slope;
      total.curvature += weight * z * at.slope;
      for (const int i : {0, 1}) total.parameter_bar[i] += weight * at.parameter_bar[i];
    }
    total.curvature = total.curvature / sd;
    return total;
  }

  ReadoutKernel<T> readout;
  const Quadrature rule = gauss_hermite(12);

 private:
  Pack<T> sum_over_channels(const Marginal<T>& q, const Observed<T>& y, bool differentiate) {
    readout.moments(q, mean_, variance_);
    Pack<T> total = 0;
    for (Index d = 0; d < mean_.rows; ++d) {
      const CellLoss<T> loss =
          static_cast<const Law*>(this)->cell(d, mean_(d), variance_(d), y, differentiate);
      total += loss.value;
      mean_bar_(d) = loss.slope;
      curvature_(d) = loss.curvature;
      for (const int i : {0, 1}) {
        if (differentiate && bars_[i].rows > 0) bars_[i](d) += loss.parameter_bar[i];
      }
    }
    return total;
  }

  std::array<Lanes<T>, 2> bars_;
  Batch<T> mean_, variance_, mean_bar_, curvature_;
};

/// `loss` where `weight` is 1, and nothing where it is 0, even if the loss there is not finite.
template <class T>
[[nodiscard]] CellLoss<T> where_present(Pack<T> weight, CellLoss<T> loss) {
  for (Pack<T>* part : {&loss.value, &loss.slope, &loss.curvature, &loss.parameter_bar.front(),
                        &loss.parameter_bar.back()})
    *part = if_less(0, weight, *part, 0);
  return loss;
}

}  // namespace hsde
