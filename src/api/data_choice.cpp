#include "api/data_choice.hpp"

#include "api/infer.hpp"
#include "readers/read_dataset.hpp"

namespace hsde {

Options DataChoice::options(const StoredProblem& run) const {
  if (is_new()) return inference_options(run, data, settings);
  for (const std::string& setting : settings) {
    if (!setting.starts_with("data.")) continue;
    refuse("--set {} says how to read new data, and there are none. Give --data.", setting);
  }
  Options options = inference_options(run, run.options().data.path, settings);
  options.data = run.options().data;
  return options;
}

Dataset DataChoice::read(const StoredProblem& run, const Notify& notify) const {
  const Options chosen = options(run);
  Dataset dataset = is_new() ? read_new_data(run, chosen, notify) : Dataset::restore(run.file());
  return continue_inputs(dataset, inputs, nullptr, chosen.data, notify);
}

}  // namespace hsde
