#include "model/model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hsde {

Model::Model(const ModelSpec& spec, Units model_units)
    : units(std::move(model_units)),
      drift(spec.equations ? make_confined_drift({}, spec.dim, parameters)
                           : make_drift(spec, parameters, units)),
      diffusion(spec, parameters),
      likelihood(make_likelihood(spec, channels(), parameters)),
      initial(spec, parameters),
      is_exact(spec.exact) {
  if (spec.equations) mechanism.emplace(spec.equations, units, parameters);
}

void Model::start(const ModelOptions& options, const StartingPoint& start) {
  if (mechanism) return;  // its coordinates start at zero
  drift->start(parameters, options.drift, start);
  for (const WeightPrior& prior : drift->priors) prior.start(parameters);
  diffusion.start(parameters, options.diffusion, start);
  likelihood->start(parameters, options.observation, start);
  initial.start(parameters, options.initial, start);
  parameters.restore_pins();
}

std::vector<Index> Model::free_entries() const {
  std::vector<Index> entries;
  for (Index entry = 0; entry < parameters.size(); ++entry) {
    const auto is_sd = [&](const WeightPrior& prior) {
      return Range{0, prior.log_sd().size()}.contains(entry - prior.log_sd().offset);
    };
    if (parameters.learned_at(entry) && std::ranges::none_of(drift->priors, is_sd))
      entries.push_back(entry);
  }
  return entries;
}

double Model::doubling_time() const {
  double fastest = 0;
  for (Index k = 0; k < dim(); ++k) {
    fastest = std::max(fastest, std::pow(diffusion.scale(parameters, k), 2) *
                                    likelihood->precision(parameters, k));
  }
  return 1 / fastest;
}

std::vector<NamedArray> Model::describe() const {
  std::vector<NamedArray> arrays;
  if (mechanism) {
    mechanism->describe(parameters, arrays);
    return arrays;
  }
  drift->describe(parameters, units, arrays);
  diffusion.describe(parameters, units, arrays);
  likelihood->describe(parameters, units, arrays);
  initial.describe(parameters, units, arrays);
  return arrays;
}

}  // namespace hsde
