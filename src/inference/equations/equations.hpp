#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "inference/information.hpp"
#include "model/drift/polynomial.hpp"
#include "plan/plan.hpp"

namespace hsde {

/// One coefficient of a polynomial drift, in the user's names and units.
struct EquationTerm {
  enum class Status { learned, fixed, excluded, dropped };

  std::string state, term;
  double coefficient = 0;
  double low = 0, high = 0;  // 95%; for a dropped term, of the value that it had until then
  Status status = Status::learned;
};

inline constexpr std::array<std::string_view, 4> term_statuses{"learned", "fixed", "excluded",
                                                               "dropped"};

/// State after state.
using Equations = std::vector<EquationTerm>;

/// Whether a fit of `plan` ends in equations: a polynomial that is sparse, or short enough to read.
[[nodiscard]] bool has_equations(const Plan& plan);

/// The terms of the plan's polynomial, all with a coefficient of zero.
[[nodiscard]] Equations list_terms(const Plan& plan);

/// A Gaussian law of the table W, row after row, in internal units.
struct CoefficientLaw {
  Vector mean;
  Matrix moves;  // each row is an independent move of one standard deviation
};

/// Laplace's approximation. If `refine`, its mean is a Gauss-Newton step on from the fitted values.
[[nodiscard]] CoefficientLaw coefficient_law(const Model& model, const Polynomial& polynomial,
                                             const Information& information, bool refine);
/// From the `moves` of all the model's free entries.
[[nodiscard]] CoefficientLaw coefficient_law(const Model& model, const Polynomial& polynomial,
                                             const Matrix& moves);

/// The equations of a `model` that was fitted to `rows` rows, and the uncertainty of their
/// coefficients. If the drift is to be sparse, the terms that the data do not need are dropped.
[[nodiscard]] std::pair<Equations, Uncertainty> find_equations(const Plan& plan, const Model& model,
                                                               CoefficientLaw internal, Index rows);

/// Gives the polynomial drift of `model` the coefficients of `equations`.
void impose(const Equations& equations, const Polynomial& polynomial, Model& model);

/// For a person: an equation for each state, with the interval of each of its terms below it.
[[nodiscard]] std::string equations_text(const Equations& equations);

inline constexpr std::string_view equations_header = "state,term,coefficient,low,high,status";
/// A line for every term, also those that are not in the equations.
[[nodiscard]] std::string equations_lines(const Equations& equations);

}  // namespace hsde
