#include "simulate/origin_filter.hpp"

#include "base/recover.hpp"

namespace hsde {

OriginFilter::OriginFilter(const Model& model, const Matrix& draws) {
  walks_.emplace_back(kernels_.emplace_back(model));
  for (Index n = 0; model.uncertainty.of == Uncertainty::Of::everything && n < draws.rows(); ++n) {
    kernels_.emplace_back(model).load(row_of(draws, n));
    walks_.emplace_back(kernels_.back());
  }
}

std::vector<Gaussian> OriginFilter::after(const TrialRows& trial, Index rows) {
  std::vector<Gaussian> states(count(), walks_[0].after(trial, rows));
  // A draw that cannot follow the rows keeps the state of the fitted values.
  for (std::size_t n = 1; n < walks_.size(); ++n)
    error_in([&] { states[n - 1] = walks_[n].after(trial, rows); });
  return states;
}

}  // namespace hsde
