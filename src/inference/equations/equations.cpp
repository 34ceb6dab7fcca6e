#include "inference/equations/equations.hpp"

#include <cmath>

#include "filter/gaussian.hpp"
#include "model/drift/terms.hpp"

namespace hsde {
namespace {

constexpr Index most_readable = 300;  // coefficients
constexpr double upper_quantile = 1.959963984540054;
/// In internal units. It only decides what the data cannot tell apart.
constexpr double prior_precision = 0.1;

using Status = EquationTerm::Status;

/// The table W, row after row.
Vector flattened(const Matrix& table) {
  return Eigen::Map<const Vector>(table.data(), table.size());
}
Matrix as_table(const Vector& entries, Index dim) {
  return Eigen::Map<const Matrix>(entries.data(), dim, entries.size() / dim);
}

void describe(const Gaussian& law, Index n, Status status, EquationTerm& term) {
  const double reach = upper_quantile * std::sqrt(law.covariance(n, n));
  term.coefficient = status == Status::dropped ? 0 : law.mean(n);
  term.low = law.mean(n) - reach;
  term.high = law.mean(n) + reach;
  term.status = status;
}

/// Conditions `law`, and its centred `draws`, on one coefficient after another being zero, while
/// that costs less than `price` nats of likelihood. Higher degrees go first, or a product would
/// stand in for its factor.
void drop_terms(Gaussian& law, Matrix& draws, const Monomials& monomials, double price,
                Equations& equations) {
  for (;;) {
    Index weakest = -1;
    std::pair<Index, double> least{1, 0};
    for (Index n = 0; n < law.mean.size(); ++n) {
      const double cost = law.mean(n) * law.mean(n) / (2 * law.covariance(n, n));
      const std::pair place{-std::ssize(monomials.factors(n % monomials.size())), cost};
      if (equations[n].status != Status::learned || !(cost < price) || least < place) continue;
      weakest = n;
      least = place;
    }
    if (weakest < 0) return;
    describe(law, weakest, Status::dropped, equations[weakest]);
    const Vector column = law.covariance.col(weakest);
    law.mean -= column * (law.mean(weakest) / column(weakest));
    draws -= Matrix(draws.col(weakest) * (column.transpose() / column(weakest)));
    law.covariance -= column.lazyProduct(column.transpose()) / column(weakest);
  }
}

}  // namespace

bool has_equations(const Plan& plan) {
  const PolynomialSpec* const spec = plan.model.polynomial();
  if (spec == nullptr || spec->energy_preserving ||
      plan.make_model()->parameters.learned_count() == 0)
    return false;
  const Index width =
      Polynomial::size(plan.model.dim, spec->degree, std::ssize(plan.recipe.inputs));
  return spec->sparse || plan.model.dim * width <= most_readable;
}

Equations list_terms(const Plan& plan) {
  const Monomials monomials(std::ssize(plan.variables), plan.model.polynomial()->degree);
  Equations equations;
  for (Index n = 0; n < plan.model.dim * monomials.size(); ++n) {
    equations.push_back({plan.variables[n / monomials.size()],
                         term_name(monomials.factors(n % monomials.size()), plan.variables)});
  }
  return equations;
}

CoefficientLaw coefficient_law(const Model& model, const Polynomial& polynomial,
                               const Information& information, bool refine) {
  const Index width = polynomial.monomials.size();
  const Index count = information.score.size();
  Vector mean = flattened(polynomial.read(model.parameters.values()));
  Vector is_free(count);
  for (Index n = 0; n < count; ++n) {
    is_free(n) = model.parameters.learned_at(polynomial.entry(n / width, n % width)) ? 1 : 0;
  }
  Matrix precision = is_free.asDiagonal() * information.matrix * is_free.asDiagonal();
  precision.diagonal().array() += prior_precision;
  const Matrix root = lower_inverse(covariance_root(precision)) * is_free.asDiagonal();
  if (refine) {
    const Vector white = root.lazyProduct(Vector(information.score - prior_precision * mean));
    mean += root.transpose().lazyProduct(white);
  }
  return {mean, root};
}

CoefficientLaw coefficient_law(const Model& model, const Polynomial& polynomial,
                               const Matrix& moves) {
  const std::vector<Index> entries = model.free_entries();
  CoefficientLaw law{flattened(polynomial.read(model.parameters.values())), {}};
  law.moves.resize(moves.rows(), law.mean.size());
  for (Index n = 0; n < moves.rows(); ++n) {
    Numbers move(model.parameters.size());
    for (Index i = 0; i < moves.cols(); ++i) move[entries[i]] = moves(n, i);
    law.moves.row(n) = flattened(polynomial.read(move));
  }
  return law;
}

std::pair<Equations, Uncertainty> find_equations(const Plan& plan, const Model& model,
                                                 CoefficientLaw internal, Index rows) {
  const PolynomialSpec& spec = *plan.model.polynomial();
  const Polynomial polynomial(model.dim(), spec.degree, model.parameters, model.inputs());
  const auto to_user = [&](const Vector& entries) {
    return flattened(polynomial.to_user(as_table(entries, polynomial.dim), model.units));
  };
  Matrix& moves = internal.moves;
  for (Index n = 0; n < moves.rows(); ++n) moves.row(n) = to_user(moves.row(n));
  Gaussian law{to_user(internal.mean), product(moves.transpose(), moves)};
  Matrix draws = product(balanced_normals(moves.rows()), moves);
  Equations equations = list_terms(plan);
  const Index count = std::ssize(equations);
  for (Index n = 0; n < count; ++n) {
    const Status held = law.mean(n) != 0 ? Status::fixed : Status::excluded;
    describe(law, n, law.covariance(n, n) != 0 ? Status::learned : held, equations[n]);
  }
  // Schwarz's charge for a coefficient, and prior odds of 1 to `count` that a term is there.
  const double price = std::log(rows) / 2 + std::log(count);
  if (spec.sparse) drop_terms(law, draws, polynomial.monomials, price, equations);
  for (Index n = 0; n < count; ++n) {
    if (equations[n].status == Status::learned) describe(law, n, Status::learned, equations[n]);
  }

  Uncertainty uncertainty{Uncertainty::Of::coefficients,
                          Matrix::Zero(draws.rows(), model.parameters.size())};
  for (Index n = 0; n < draws.rows(); ++n) {
    polynomial.write(polynomial.to_internal(as_table(draws.row(n), polynomial.dim), model.units),
                     row_of(uncertainty.offsets, n));
  }
  uncertainty.offsets = in_pairs(uncertainty.offsets);
  return {equations, uncertainty};
}

void impose(const Equations& equations, const Polynomial& polynomial, Model& model) {
  Vector kept(equations.size());
  std::ranges::transform(equations, kept.begin(), &EquationTerm::coefficient);
  polynomial.write(polynomial.to_internal(as_table(kept, polynomial.dim), model.units),
                   model.parameters.values());
}

}  // namespace hsde
