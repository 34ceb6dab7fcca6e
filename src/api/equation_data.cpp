#include "api/equation_data.hpp"

#include <algorithm>
#include "model/mechanism/equation_system.hpp"
#include "readers/read_dataset.hpp"

namespace hsde {

Options with_data_of_equations(const Communicator& comm, Options options) {
  if (options.model.equations.empty()) return options;
  const ParsedEquations parsed = parse_equations(options.model.equations);
  DataOptions& data = options.data;
  const auto add = [](auto& list, const std::string& name) {
    if (std::ranges::count(list, std::ranges::range_value_t<decltype(list)>(name)) == 0)
      list.emplace_back(name);
  };
  if (data.channels.empty()) {
    for (const LawLine& law : parsed.laws) add(data.channels, law.channel);
  }
  const std::vector<std::string> columns = read_column_names(comm, data);
  for (const Name& name : parsed.others) {
    if (std::ranges::count(columns, name.text) > 0 && !declares(options.model, name.text))
      add(data.inputs.columns, name.text);
  }
  for (const StateLine& state : parsed.states) {
    for (const auto& [name, factor] : state.doses) {
      add(data.inputs.doses, name);
      if (!data.path.empty()) add(data.inputs.columns, name);
    }
  }
  if (!data.inputs.doses.empty() &&
      (data.inputs.interpolation != "hold" || data.inputs.stamped == "end"))
    refuse(
        "Doses need inputs that are held from their time on. Remove data.inputs.interpolation and "
        "stamped.");
  return options;
}

}  // namespace hsde
