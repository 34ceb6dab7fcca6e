#include "posterior/posterior.hpp"

#include <array>
#include <limits>

#include "base/choice.hpp"

namespace hsde {

std::unique_ptr<Posterior> make_posterior(const PosteriorOptions& options, Model& model) {
  using Kind = Choice<decltype(&make_posterior)>;
  constexpr std::array kinds{
      Kind{"elements", make_element_posterior},
      Kind{"amortized", make_amortized_posterior},
  };
  return choose(kinds, options.kind, "posterior.kind")(options, model);
}

MeshRule mesh_rule(const PosteriorOptions& options) {
  constexpr double whole_trial = std::numeric_limits<double>::infinity();
  if (options.kind == "amortized") return {whole_trial, whole_trial};
  return {options.min_length.value_or(whole_trial), options.max_length.value_or(whole_trial)};
}

}  // namespace hsde
