#include "inference/fitted.hpp"

#include "inference/mechanism/estimates.hpp"
#include "io/checksum.hpp"

namespace hsde {

const Model& Fitted::model() const {
  if (!values) static_cast<void>(plan.make_model());  // says why there is none
  return *values;
}

std::vector<NamedArray> Fitted::standard_errors() const {
  const Matrix draws = model().parameter_draws();
  // The draws of a large structure move only some entries of its drift.
  const bool partial = plan.model.exact && model().uncertainty.of == Uncertainty::Of::coefficients;
  if (draws.rows() == 0 || partial) return {};
  const std::vector<NamedArray> fitted = model().describe();
  std::vector<NamedArray> errors = fitted;
  for (NamedArray& array : errors) std::ranges::fill(array.values, 0);
  const std::unique_ptr<Model> drawn = plan.make_model();
  for (Index n = 0; n < draws.rows(); ++n) {
    std::ranges::copy(row_of(draws, n), drawn->parameters.values().begin());
    for (std::size_t a = 0; const NamedArray& array : drawn->describe()) {
      for (std::size_t i = 0; i < array.values.size(); ++i) {
        const double deviation = array.values[i] - fitted[a].values[i];
        errors[a].values[i] = std::hypot(errors[a].values[i], deviation / std::sqrt(draws.rows()));
      }
      ++a;
    }
  }
  return errors;
}

std::vector<std::string> Fitted::state_names() const {
  std::vector<std::string> names;
  if (const auto& system = plan.model.equations) names = system->state_names();
  for (Index k = std::ssize(names) + 1; k <= plan.model.dim; ++k)
    names.push_back(std::to_string(k));
  return names;
}

std::string Fitted::equations_text() const {
  if (plan.model.equations) return describe_estimates(model(), plan.recipe.deck.model.equations);
  return equations.empty() ? "" : hsde::equations_text(equations);
}

Dataset Fitted::data_on(const Communicator& comm) const {
  if (comm.any(comm.rank() != rank || comm.size() != ranks)) {
    refuse(
        "The model lies on {} rank(s), and is used on others. Use it on those, or save it and "
        "load it on these.",
        ranks);
  }
  return data.on(&comm);
}

std::unique_ptr<Problem> Fitted::problem(const Dataset& own_data) const {
  auto problem = std::make_unique<Problem>(own_data, plan);
  if (!points)
    refuse("The posterior did not fit in memory when the model was loaded. Load it again.");
  problem->model->parameters.copy_blocks(model().parameters);
  problem->model->uncertainty = model().uncertainty;
  problem->set_points(*points);
  return problem;
}

std::string id_of(const Model& model) {
  const Units& units = model.units;
  Numbers numbers{units.time};
  for (const Standardization* part : {&units.channels, &units.states, &units.inputs}) {
    numbers.insert(numbers.end(), part->center.begin(), part->center.end());
    numbers.insert(numbers.end(), part->scale.begin(), part->scale.end());
  }
  for (const auto& [name, slot, learned] : model.parameters.blocks()) {
    const double* const first = model.parameters[slot].data;
    if (!name.starts_with("posterior.")) numbers.insert(numbers.end(), first, first + slot.size());
  }
  return fmt::format("{:016x}", checksum(std::as_bytes(std::span(numbers))));
}

}  // namespace hsde
