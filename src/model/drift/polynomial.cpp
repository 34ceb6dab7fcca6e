#include "model/drift/polynomial.hpp"

#include "base/fail.hpp"
#include "model/part.hpp"

namespace hsde {
namespace {

constexpr double max_coefficients = 2e6;

/// Of the states, then the inputs.
Standardization variable_units(const Units& units) {
  Standardization all = units.states;
  all.center.insert(all.center.end(), units.inputs.center.begin(), units.inputs.center.end());
  all.scale.insert(all.scale.end(), units.inputs.scale.begin(), units.inputs.scale.end());
  return all;
}

}  // namespace

Index Polynomial::size(Index states, int degree, Index inputs) {
  const Index variables = states + inputs;
  const double count = states * Monomials::count(variables, degree);
  if (count > max_coefficients) {
    refuse(
        "A polynomial drift of degree {} in {} variables has {:.3g} coefficients; the limit is "
        "{:.0e}. Lower model.drift.degree or model.latent_dim.",
        degree, variables, count, max_coefficients);
  }
  return std::llround(count) / states;
}

Polynomial::Polynomial(Index states, int degree, const Parameters& parameters, Index inputs)
    : dim(states),
      monomials(dim + inputs, degree),
      parts_{parameters.slot("drift.offset"), parameters.slot("drift.matrix"),
             inputs > 0 ? parameters.slot("drift.input_matrix") : Slot{},
             parameters.slot("drift.terms")} {}

Index Polynomial::entry(Index state, Index monomial) const {
  std::size_t part = 0;
  while (monomial >= parts_[part].cols) monomial -= parts_[part++].cols;
  return parts_[part].offset + state * parts_[part].cols + monomial;
}

Matrix Polynomial::read(std::span<const double> values) const {
  Matrix table(dim, monomials.size());
  for_each_entry(view_of(table), [&](Index i, Index m) { table(i, m) = values[entry(i, m)]; });
  return table;
}

void Polynomial::write(const Matrix& table, std::span<double> values) const {
  for_each_entry(view_of(table), [&](Index i, Index m) { values[entry(i, m)] = table(i, m); });
}

Matrix Polynomial::to_user(const Matrix& table, const Units& units) const {
  const AffineMap standardize = hsde::to_internal(variable_units(units));
  const Vector scale = standardize.matrix.diagonal();
  const Matrix user = monomials.substitute(table, standardize.offset, scale);
  const Matrix bound = monomials.substitute(table.cwiseAbs(), standardize.offset.cwiseAbs(), scale);
  const Matrix kept = (user.array().abs() < 1e-13 * bound.array()).select(0, user);
  return as_vector(velocity_units(units).scale).asDiagonal() * kept;
}

Matrix Polynomial::to_internal(const Matrix& table, const Units& units) const {
  const Standardization variables = variable_units(units);
  return as_vector(velocity_units(units).scale).cwiseInverse().asDiagonal() *
         monomials.substitute(table, as_vector(variables.center), as_vector(variables.scale));
}

}  // namespace hsde
