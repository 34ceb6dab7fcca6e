#include "model/drift/drift.hpp"

#include <array>

#include "base/choice.hpp"

namespace hsde {
namespace {

/// f = A x + B u + b + MLP(x, u), and a confining term.
std::unique_ptr<Drift> make_neural_drift(const ModelOptions& options, Parameters& parameters,
                                         const Units& units) {
  std::vector<std::unique_ptr<Drift>> terms;
  terms.push_back(make_affine_drift(options, parameters, units));
  terms.push_back(make_mlp_drift(options, parameters, units));
  return make_confined_drift(std::move(terms), options, parameters);
}

}  // namespace

double Drift::penalty(const Parameters& parameters, std::span<double> gradient) const {
  double total = 0;
  for (const WeightPrior& prior : priors) total += prior.penalty(parameters, gradient);
  return total;
}

std::unique_ptr<Drift> make_drift(const ModelOptions& options, Parameters& parameters,
                                  const Units& units) {
  using Kind = Choice<DriftFactory*>;
  constexpr std::array kinds{
      Kind{"linear", make_affine_drift}, Kind{"mlp", make_mlp_drift},
      Kind{"neural", make_neural_drift}, Kind{"polynomial", make_polynomial_drift},
      Kind{"user", make_user_drift},
  };
  return choose(kinds, options.drift.kind, "model.drift.kind")(options, parameters, units);
}

}  // namespace hsde
