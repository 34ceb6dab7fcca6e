#include "model/drift/drift.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "model/drift/gaussian_process.hpp"

namespace hsde {
namespace {

std::unique_ptr<Drift> make_drift(LinearSpec /*spec*/, const ModelSpec& model,
                                  Parameters& parameters, const Units& units) {
  return make_affine_term(model, model.dim, false, parameters, units);
}

std::unique_ptr<Drift> make_drift(const MlpSpec& spec, const ModelSpec& model,
                                  Parameters& parameters, const Units& units) {
  return make_network_term(spec, model, model.dim, parameters, units);
}

/// f = A x + B u + b + MLP(x, u), and a confining term.
std::unique_ptr<Drift> make_drift(const NeuralSpec& spec, const ModelSpec& model,
                                  Parameters& parameters, const Units& units) {
  const auto& [network, leading] = spec;
  std::vector<std::unique_ptr<Drift>> terms;
  terms.push_back(make_affine_term(model, leading, !network.weight_precision, parameters, units));
  terms.push_back(make_network_term(network, model, leading, parameters, units));
  return make_confined_drift(std::move(terms), model.dim, parameters);
}

}  // namespace

double Drift::penalty(const Parameters& parameters, std::span<double> gradient) const {
  double total = 0;
  for (const WeightPrior& prior : priors) total += prior.penalty(parameters, gradient);
  return total;
}

bool Drift::is_uncertain(const Parameters& parameters) const {
  if (process() != nullptr) return parameters.learned(process()->coefficients);
  return std::ranges::any_of(priors,
                             [](const WeightPrior& prior) { return prior.log_sd().size() > 0; });
}

void Drift::draw(const Parameters& parameters, Index pair, std::span<double> values) const {
  if (process() != nullptr) process()->draw(parameters, pair, values);
  for (const WeightPrior& prior : priors) prior.draw({0, first_report_step + pair}, values);
}

std::unique_ptr<Drift> make_drift(const ModelSpec& model, Parameters& parameters,
                                  const Units& units) {
  return std::visit([&](const auto& spec) { return make_drift(spec, model, parameters, units); },
                    model.drift);
}

}  // namespace hsde
