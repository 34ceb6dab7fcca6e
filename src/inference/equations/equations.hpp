#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inference/problem.hpp"

namespace hsde {

/// One coefficient of a polynomial drift, in the user's names and units.
struct EquationTerm {
  enum class Status { learned, fixed, excluded, dropped };

  std::string state, term;
  double coefficient = 0;
  double low = 0, high = 0;  // 95%; for a dropped term, of the value that it had until then
  Status status = Status::learned;
};

/// State after state.
using Equations = std::vector<EquationTerm>;

/// The equations of a fitted polynomial drift, unless it has too many terms to read. If the drift
/// is to be sparse, the terms that the data do not need are taken out of the model. Collective.
[[nodiscard]] std::optional<Equations> find_equations(Problem& problem, const Notify& notify);

}  // namespace hsde
