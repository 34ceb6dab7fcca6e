#include "api/new_data.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "plan/data_review.hpp"
#include "readers/read_dataset.hpp"

namespace hsde {
namespace {

/// With the run's channels, in the run's order.
Dataset read_channels(const Communicator& comm, const Recipe& run, DataOptions options,
                      const std::optional<Series>& series, const Notify& notify) {
  const auto read = [&](const Notify& notices) {
    return series ? read_dataset(comm, *series, options, notices)
                  : read_dataset(comm, options, notices);
  };
  // Channels that the user picks may have other names. Any others are looked up by name.
  const bool picked = options.channels != run.deck.data.channels;
  if (series && !picked) options.channels.assign(run.channels.begin(), run.channels.end());
  Dataset data = read(notify);
  if (data.channels() == run.channels || (picked && data.channels().size() == run.channels.size()))
    return data;
  if (picked) {
    refuse("data.channels lists {} channels, and the model has {}. List one for each, in order.",
           data.channels().size(), run.channels.size());
  }
  options.channels.assign(run.channels.begin(), run.channels.end());
  return read(comm.root_only({}));
}

}  // namespace

Options options_for(const Fitted& fitted, const NewData& data) {
  const Recipe& run = fitted.plan.recipe;
  if (data.series && !data.files.empty()) refuse("The new data have files and a series. Give one.");
  Options options = inference_options(run, data.files, data.settings);
  if (is_new(data)) return options;
  for (const std::string& setting : data.settings) {
    if (!setting.starts_with("data.")) continue;
    refuse("--set {} says how to read new data, and there are none. Give --data.", setting);
  }
  options.data = run.deck.data;
  return options;
}

Paths files_of(const Options& options) {
  Paths files = options.data.path;
  files.insert(files.end(), options.data.inputs.path.begin(), options.data.inputs.path.end());
  if (options.model.drift.operators) files.push_back(*options.model.drift.operators);
  return files;
}

Paths files_of(const Fitted& fitted, const NewData& data) {
  Paths files = is_new(data) ? files_of(options_for(fitted, data)) : Paths{};
  files.insert(files.end(), data.input_files.begin(), data.input_files.end());
  files.push_back(fitted.file);
  return files;
}

Dataset read_data(const Communicator& comm, const Fitted& fitted, const NewData& data,
                  const Notify& notify) {
  const Recipe& run = fitted.plan.recipe;
  const DataOptions options = options_for(fitted, data).data;
  const Dataset rows =
      is_new(data) ? read_channels(comm, run, options, data.series, notify) : fitted.data_on(comm);
  if (is_new(data)) {
    check_values(rows, run.deck.model);
    const std::string warning = review_log_scales(rows, run.units.channels.log_scale);
    if (!warning.empty()) notify(warning);
  }
  if (rows.inputs().names != run.inputs) {
    refuse(
        "The model's inputs are [{}], and these data have [{}]. Give the same ones, in that "
        "order, with --set data.inputs.columns or data.inputs.path.",
        fmt::join(run.inputs, ", "), fmt::join(rows.inputs().names, ", "));
  }
  return continue_inputs(rows, data.input_files, data.inputs ? &*data.inputs : nullptr, options,
                         notify);
}

std::optional<Dataset> read_truth(const Communicator& comm, const Fitted& fitted,
                                  const NewData& data, const EvaluateOptions& options) {
  if (options.truth.empty() && !options.true_values) return {};
  DataOptions truth = options_for(fitted, data).data;
  truth.path = {options.truth};
  truth.stride = 1;
  truth.holdout = 0;
  truth.holdout_trials = {};
  // True values need no inputs and no exposure.
  truth.inputs = {};
  truth.exposure.reset();
  return read_channels(comm, fitted.plan.recipe, truth, options.true_values, comm.root_only({}));
}

}  // namespace hsde
