#pragma once

#include <map>
#include <vector>

#include "linalg/dense.hpp"

namespace hsde {

/// Every monomial of K variables up to some degree: 1, then x_0 to x_(K-1), then by degree.
class Monomials {
 public:
  /// The variables of a product, in rising order, with repeats.
  using Factors = std::vector<Index>;

  Monomials(Index dim, int degree);

  /// How many there would be.
  [[nodiscard]] static double count(Index dim, int degree);

  [[nodiscard]] Index size() const { return std::ssize(factors_); }
  [[nodiscard]] const Factors& factors(Index monomial) const { return factors_[monomial]; }
  /// The factors may come in any order.
  [[nodiscard]] Index find(Factors factors) const;

  /// A row of `coefficients` [n, size] is a polynomial in x. Returns it in z, for x = shift + scale
  /// z.
  [[nodiscard]] Matrix substitute(const Matrix& coefficients, const Vector& shift,
                                  const Vector& scale) const;

 private:
  std::vector<Factors> factors_;
  std::map<Factors, Index> index_;
};

}  // namespace hsde
