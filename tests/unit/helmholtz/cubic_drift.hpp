#pragma once

#include <array>
#include <stdexcept>

#include "model/drift/drift.hpp"

namespace hsde {

template <class T>
class CubicKernel;

/// f_i(x) = linear_ij x_j + quadratic_ijk x_j x_k + cubic_ijkl x_j x_k x_l, in the user's units.
class CubicDrift : public DriftWith<CubicDrift, CubicKernel> {
 public:
  struct Monomial {
    Index output;
    double coefficient;
    std::vector<Index> factors;
  };
  using Polynomial = std::vector<Monomial>;

  /// The three tensors, flattened.
  CubicDrift(const std::array<Numbers, 3>& tensors, const Units& units) : states(units.states) {
    for (int degree = 1; degree <= 3; ++degree) {
      for (Index entry = 0; const double value : tensors[degree - 1]) {
        Monomial term{entry++, value, {}};
        for (int k = 0; k < degree; ++k, term.output /= states.size()) {
          term.factors.push_back(term.output % states.size());
        }
        term.coefficient *= units.time / states.scale[term.output];
        polynomial.push_back(term);
      }
    }
  }

  /// The derivative along internal coordinate j.
  [[nodiscard]] Polynomial along(const Polynomial& of, Index j) const {
    Polynomial result;
    for (const Monomial& term : of) {
      for (Index k = 0; k < std::ssize(term.factors); ++k) {
        if (term.factors[k] != j) continue;
        Monomial& rest = result.emplace_back(term);
        rest.coefficient *= states.scale[j];
        rest.factors.erase(rest.factors.begin() + k);
      }
    }
    return result;
  }

  void start(Parameters&, const DriftOptions&, const StartingPoint&) const override {}
  void describe(const Parameters&, const Units&, std::vector<NamedArray>&) const override {}

  Standardization states;
  Polynomial polynomial;
};

/// Values only: adjoints are tested with the project's own drifts.
template <class T>
class CubicKernel final : public DriftKernel<T> {
 public:
  CubicKernel(const CubicDrift& drift, WorkingParameters<T>& /*parameters*/, const JetShape& shape)
      : states_(drift.states), columns_(shape.columns(), drift.polynomial) {
    const Index dim = states_.size();
    for (int order = 1; order <= shape.order(); ++order) {
      for (Index entry = 0; entry < power(dim, order); ++entry) {
        columns_[shape.column(order, entry)] =
            drift.along(columns_[shape.column(order - 1, entry / dim)], entry % dim);
      }
    }
  }

  void forward(const DriftArguments<T>& at, Lanes<T> jet) override {
    for (Index column = 0; column < jet.cols; ++column) {
      const Index point = at.state.cols > 1 ? column : 0;
      for (const auto& [output, coefficient, factors] : columns_[column]) {
        Pack<T> term = static_cast<T>(coefficient);
        for (const Index j : factors) {
          term *= static_cast<T>(states_.center[j]) +
                  static_cast<T>(states_.scale[j]) * at.state(j, point);
        }
        jet(output, column) += term;
      }
    }
  }

  void backward(ConstLanes<T> /*jet_bar*/, Lanes<T> /*state_bar*/) override {
    throw std::logic_error("The cubic drift has no adjoint.");
  }

 private:
  Standardization states_;
  std::vector<CubicDrift::Polynomial> columns_;
};

}  // namespace hsde
