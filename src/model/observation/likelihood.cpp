#include "model/observation/likelihood.hpp"

#include <array>

#include "base/choice.hpp"

namespace hsde {
namespace {

struct Family {
  decltype(&make_likelihood) make;
  decltype(&starting_point) start;
};

Family family_of(const ModelOptions& options) {
  constexpr std::array kinds{
      Choice<Family>{"gaussian", {make_gaussian_likelihood, linear_starting_point}},
      Choice<Family>{"poisson", {make_poisson_likelihood, poisson_starting_point}},
  };
  return choose(kinds, options.observation.kind.value_or("gaussian"), "model.observation.kind");
}

}  // namespace

std::unique_ptr<Likelihood> make_likelihood(const ModelOptions& options, Index channels,
                                            Parameters& parameters) {
  return family_of(options).make(options, channels, parameters);
}

StartingPoint starting_point(const ModelOptions& options, const DataMoments& data,
                             std::int64_t seed) {
  return family_of(options).start(options, data, seed);
}

}  // namespace hsde
