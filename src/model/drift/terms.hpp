#pragma once

#include <string>
#include <vector>

#include "model/drift/monomials.hpp"
#include "model/model.hpp"

// The terms of a polynomial drift, as users read and write them.

namespace hsde {

/// Such as "x^2*z", or "1".
[[nodiscard]] std::string term_name(const Monomials::Factors& factors,
                                    const std::vector<std::string>& names);

/// Sets the coefficients of `fixed_terms` and `excluded_terms`, and keeps them from being learned.
void pin_terms(Model& model, const PolynomialSpec& spec, const std::vector<std::string>& names);

}  // namespace hsde
