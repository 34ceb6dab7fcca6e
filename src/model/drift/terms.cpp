#include "model/drift/terms.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/fail.hpp"
#include "model/drift/polynomial.hpp"
#include "model/part.hpp"

namespace hsde {
namespace {

struct NamedTerm {
  std::optional<Index> state;  // none for every equation
  Monomials::Factors factors;
  std::optional<double> value;
};

/// Reads "STATE: a*b^2 = VALUE". Names may hold any character, so they are matched, not split.
class TermReader {
 public:
  TermReader(std::string_view text, const std::vector<std::string>& names)
      : rest_(text), names_(&names) {}

  /// None if the text is not a term.
  std::optional<NamedTerm> read() {
    NamedTerm term;
    const std::string_view whole = rest_;
    term.state = variable();
    if (!term.state || !take(":")) {
      term.state.reset();
      rest_ = whole;
    }
    do {
      if (!factor(term.factors)) return {};
    } while (take("*"));
    if (take("=") && !number(term.value.emplace())) return {};
    skip_spaces();
    return rest_.empty() ? std::optional(term) : std::nullopt;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool take(std::string_view word) {
    skip_spaces();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  template <class Number>
  bool number(Number& value) {
    take("+");
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    rest_.remove_prefix(end - rest_.data());
    return error == std::errc{} && std::isfinite(value);
  }

  /// The longest name that comes next.
  std::optional<Index> variable() {
    skip_spaces();
    std::optional<Index> found;
    std::size_t length = 0;
    for (Index n = 0; n < std::ssize(*names_); ++n) {
      const std::string& name = (*names_)[n];
      if (name.size() <= length || !rest_.starts_with(name)) continue;
      found = n;
      length = name.size();
    }
    rest_.remove_prefix(length);
    return found;
  }

  bool factor(Monomials::Factors& factors) {
    const auto found = variable();
    if (!found) return take("1");
    int power = 1;
    if (take("^") && !(number(power) && 0 < power && power < 100)) return false;
    factors.insert(factors.end(), power, *found);
    return true;
  }

  std::string_view rest_;
  const std::vector<std::string>* names_;
};

NamedTerm read_term(const std::string& text, bool fixed, const Polynomial& polynomial, int degree,
                    const std::vector<std::string>& names) {
  const char* const key = fixed ? "model.drift.fixed_terms" : "model.drift.excluded_terms";
  const auto term = TermReader(text, names).read();
  if (!term || term->value.has_value() != fixed || term->state >= polynomial.dim) {
    refuse(R"({} has "{}". Write a term as "{}: {}*{}{}", with the state whose equation it is in )"
           "before the colon. The names are: {}.",
           key, text, names.front(), names.front(), names.back(), fixed ? " = 1.5" : "",
           fmt::join(names, ", "));
  }
  if (std::ssize(term->factors) > degree) {
    refuse(R"({} has "{}", of a degree above model.drift.degree. Raise that, or remove the term.)",
           key, text);
  }
  return *term;
}

}  // namespace

std::string term_name(const Monomials::Factors& factors, const std::vector<std::string>& names) {
  std::vector<std::string> powers;
  for (auto at = factors.begin(); at != factors.end();) {
    const auto end = std::upper_bound(at, factors.end(), *at);
    powers.push_back(end - at > 1 ? fmt::format("{}^{}", names[*at], end - at) : names[*at]);
    at = end;
  }
  return powers.empty() ? "1" : fmt::format("{}", fmt::join(powers, "*"));
}

// The variables keep their origin (keeps_origin), so each coefficient is one parameter. A fixed
// term wins over an excluded one, which may stand for all equations.
void pin_terms(Model& model, const PolynomialSpec& spec, const std::vector<std::string>& names) {
  if (spec.fixed_terms.empty() && spec.excluded_terms.empty()) return;
  const Polynomial polynomial(model.dim(), spec.degree, model.parameters,
                              model.units.inputs.size());
  const Matrix factors = polynomial.to_internal(
      Matrix::Ones(polynomial.dim, polynomial.monomials.size()), model.units);
  for (const bool fixed : {false, true}) {
    for (const auto& text : fixed ? spec.fixed_terms : spec.excluded_terms) {
      const NamedTerm term = read_term(text, fixed, polynomial, spec.degree, names);
      const Index monomial = polynomial.monomials.find(term.factors);
      for (Index i = 0; i < polynomial.dim; ++i) {
        if (term.state.value_or(i) != i) continue;
        model.parameters.pin(polynomial.entry(i, monomial),
                             term.value.value_or(0) * factors(i, monomial));
      }
    }
  }
}

}  // namespace hsde
