#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "inference/equations/equations.hpp"
#include "io/csv_output.hpp"

namespace hsde {

std::string equations_text(const Equations& equations) {
  std::size_t width = 0;
  for (const EquationTerm& term : equations) width = std::max(width, term.term.size());
  std::string text = "Equations, with the 95% interval of each coefficient:\n";
  std::string sum;
  std::string intervals;
  for (std::size_t n = 0; n < equations.size(); ++n) {
    const auto& [state, term, coefficient, low, high, status] = equations[n];
    if (coefficient != 0) {
      const char* const sign = coefficient < 0 ? " - " : " + ";
      sum += sum.empty() ? fmt::format("{:.4g}", coefficient)
                         : fmt::format("{}{:.4g}", sign, std::abs(coefficient));
      sum += term == "1" ? "" : " " + term;
      intervals += fmt::format("    {:{}} {:>11.4g}  {}\n", term, width, coefficient,
                               status == EquationTerm::Status::fixed
                                   ? "fixed"
                                   : fmt::format("{:.4g} to {:.4g}", low, high));
    }
    if (n + 1 < equations.size() && equations[n + 1].term != equations[0].term) continue;
    text += fmt::format("  d {}/dt = {}\n{}", state, sum.empty() ? "0" : sum, intervals);
    sum.clear();
    intervals.clear();
  }
  return text;
}

std::string equations_lines(const Equations& equations) {
  std::string lines;
  for (const auto& [state, term, coefficient, low, high, status] : equations) {
    lines += fmt::format("{},{},{},{},{},{}\n", csv_field(state), csv_field(term), coefficient, low,
                         high, term_statuses.at(static_cast<std::size_t>(status)));
  }
  return lines;
}

}  // namespace hsde
