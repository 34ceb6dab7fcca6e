#include "inference/fitted.hpp"

#include "io/checksum.hpp"

namespace hsde {

const Model& Fitted::model() const {
  if (!values) static_cast<void>(plan.make_model());  // says why there is none
  return *values;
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
