#pragma once

#include <array>

#include "linalg/parameters.hpp"
#include "model/drift/monomials.hpp"
#include "model/units.hpp"

namespace hsde {

/// The table W of f = W phi(x, u), with a column for each monomial of the states and inputs, and
/// where its entries lie among the Parameters.
class Polynomial {
 public:
  /// The number of monomials. Refuses a table that is too large.
  [[nodiscard]] static Index size(Index states, int degree, Index inputs);

  /// The blocks of the polynomial drift must exist.
  Polynomial(Index states, int degree, const Parameters& parameters, Index inputs);

  /// The place of a coefficient among the parameters.
  [[nodiscard]] Index entry(Index state, Index monomial) const;
  [[nodiscard]] Matrix read(std::span<const double> values) const;
  void write(const Matrix& table, std::span<double> values) const;

  /// What cancels in the change of units, but for rounding, becomes exactly zero.
  [[nodiscard]] Matrix to_user(const Matrix& table, const Units& units) const;
  [[nodiscard]] Matrix to_internal(const Matrix& table, const Units& units) const;

  Index dim;
  Monomials monomials;

 private:
  std::array<Slot, 4> parts_;  // the columns of 1, of x, of u, and of the rest
};

}  // namespace hsde
