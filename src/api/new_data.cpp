#include "api/new_data.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/recover.hpp"
#include "base/spelling.hpp"
#include "plan/data_review.hpp"
#include "readers/read_dataset.hpp"

namespace hsde {
namespace {

/// Reads a run's channels from new data, in the run's order.
class ChannelReader {
 public:
  ChannelReader(const Communicator& comm, const Recipe& run, DataOptions options,
                const std::optional<Series>& series)
      : comm_(&comm), run_(&run), options_(std::move(options)), series_(&series) {}

  /// Channels that the user picks may have other names. Any others are looked up by name.
  Dataset read_all(const Notify& notify) const {
    const std::vector<Column> names(run_->channels.begin(), run_->channels.end());
    const bool picked = options_.channels != run_->deck.data.channels;
    Dataset data = read(*series_ && !picked ? names : options_.channels, notify);
    if (data.channels() == run_->channels || (picked && data.channels().size() == names.size()))
      return data;
    if (!picked) return read(names, comm_->root_only({}));
    if (!lacking(data.channels(), run_->channels).empty()) {
      refuse(
          "data.channels lists {} channels, and the model has {}. List one for each, in order, "
          "or some by the model's names.",
          data.channels().size(), names.size());
    }
    return data.with_channels(run_->channels);
  }

  /// The same, if the data have only some of them.
  Dataset read_some(const Notify& notify) const {
    std::optional<Dataset> data;
    std::vector<std::string> notices;
    const Notify keep = [&](const std::string& notice) { notices.push_back(notice); };
    const auto error = error_in([&] { data = read_all(keep); });
    if (error) {
      notices.clear();
      if (error->failure() != Failure::input || options_.channels != run_->deck.data.channels ||
          error_in([&] { data = read({}, keep); }))
        throw Error(*error);
      // With a column that the model lacks, a channel is more likely misnamed than absent.
      if (!lacking(data->channels(), run_->channels).empty()) throw Error(*error);
      keep(fmt::format("The data lack {}. The model infers them from the others.",
                       first_few(lacking(run_->channels, data->channels()))));
      data = data->with_channels(run_->channels);
    }
    for (const std::string& notice : notices) notify(notice);
    return *data;
  }

 private:
  static std::vector<std::string> lacking(std::vector<std::string> names,
                                          const std::vector<std::string>& among) {
    std::erase_if(names,
                  [&](const std::string& name) { return std::ranges::count(among, name) > 0; });
    return names;
  }

  Dataset read(const std::vector<Column>& channels, const Notify& notify) const {
    DataOptions options = options_;
    options.channels = channels;
    return *series_ ? read_dataset(*comm_, **series_, options, notify)
                    : read_dataset(*comm_, options, notify);
  }

  const Communicator* comm_;
  const Recipe* run_;
  DataOptions options_;
  const std::optional<Series>* series_;
};

}  // namespace

Options options_for(const Fitted& fitted, const NewData& data) {
  const Recipe& run = fitted.plan.recipe;
  if (data.series && !data.files.empty()) refuse("The new data have files and a series. Give one.");
  Options options = inference_options(run, data.files, data.settings);
  if (!data.probes.empty()) options.data.channels.clear();
  for (const Probe& probe : data.probes) options.data.channels.emplace_back(probe.name);
  options.data.texts = data.texts;
  if (is_new(data)) return options;
  for (const std::string& setting : data.settings) {
    if (!setting.starts_with("data.")) continue;
    refuse("--set {} says how to read new data, and there are none. Give --data.", setting);
  }
  options.data = run.deck.data;
  options.data.texts = data.texts;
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
  files.insert(files.end(), {fitted.file, data.basis});
  return files;
}

Dataset read_data(const Communicator& comm, const Fitted& fitted, const NewData& data,
                  const Notify& notify) {
  const Recipe& run = fitted.plan.recipe;
  const DataOptions options = options_for(fitted, data).data;
  const Dataset rows = is_new(data)
                           ? ChannelReader(comm, run, options, data.series).read_some(notify)
                           : fitted.data_on(comm);
  if (is_new(data)) {
    check_values(rows, run.deck.model);
    if (fitted.plan.model.equations) check_laws(rows, *fitted.plan.model.equations);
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
  return ChannelReader(comm, fitted.plan.recipe, truth, options.true_values)
      .read_all(comm.root_only({}));
}

}  // namespace hsde
