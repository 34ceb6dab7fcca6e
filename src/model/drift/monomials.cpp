#include "model/drift/monomials.hpp"

#include <algorithm>

namespace hsde {

Monomials::Monomials(Index dim, int degree) : factors_(1) {
  for (Index parent = 0; parent < size() && std::ssize(factors_[parent]) < degree; ++parent) {
    for (Index k = parent == 0 ? 0 : factors_[parent].back(); k < dim; ++k) {
      Factors child = factors_[parent];
      child.push_back(k);
      factors_.push_back(std::move(child));
    }
  }
  for (Index monomial = 0; monomial < size(); ++monomial) index_[factors_[monomial]] = monomial;
}

double Monomials::count(Index dim, int degree) {
  double count = 1;  // K + degree choose degree
  for (int d = 1; d <= degree; ++d) count = count * static_cast<double>(dim + d) / d;
  return count;
}

Index Monomials::find(Factors factors) const {
  std::sort(factors.begin(), factors.end());
  return index_.at(factors);
}

Matrix Monomials::substitute(const Matrix& coefficients, const Vector& shift,
                             const Vector& scale) const {
  Matrix result = Matrix::Zero(coefficients.rows(), size());
  for (Index monomial = 0; monomial < size(); ++monomial) {
    const Factors& all = factors_[monomial];
    // Each factor gives its shift or its variable: a bit of `choice` says which.
    for (std::size_t choice = 0; choice < std::size_t{1} << all.size(); ++choice) {
      Factors kept;
      double weight = 1;
      for (std::size_t n = 0; n < all.size(); ++n) {
        const bool keep = (choice >> n & 1U) != 0;
        weight *= keep ? scale(all[n]) : shift(all[n]);
        if (keep) kept.push_back(all[n]);
      }
      result.col(find(kept)) += weight * coefficients.col(monomial);
    }
  }
  return result;
}

}  // namespace hsde
