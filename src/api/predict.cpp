#include "analysis/evaluate.hpp"
#include "analysis/portrait.hpp"
#include "api/new_data.hpp"
#include "api/probes.hpp"
#include "inference/mechanism/estimates.hpp"
#include "simulate/simulate.hpp"
#include "store/predictions.hpp"

namespace hsde {
namespace {

/// What the calls on a fitted model have in common. A folder that they could not write is refused
/// before any work.
struct Call {
  Call(MPI_Comm ranks, const FittedModel& model, const NewData& chosen, const Output& output,
       const FileNames& names, const std::filesystem::path& other_input = {})
      : comm(ranks),
        fitted(&model.contents()),
        notify(comm.root_only(output.notice)),
        data(read_data(comm, *fitted, chosen, notify)) {
    if (output.folder.empty()) return;
    Paths inputs = files_of(*fitted, chosen);
    inputs.push_back(other_input);
    folder.emplace(comm, output.folder, std::move(inputs)).claim(names);
  }

  Communicator comm;
  const Fitted* fitted;
  Notify notify;
  Dataset data;
  std::optional<OutputFolder> folder;
};

/// Gives every rank all ranks' parts, end to end.
template <class... Arrays>
void gather(const Communicator& comm, Arrays&... arrays) {
  ((arrays = comm.concatenate(arrays)), ...);
}

}  // namespace

PosteriorTable posterior(MPI_Comm comm, const FittedModel& model) {
  const Communicator ranks(comm);
  const Dataset data = model.contents().data_on(ranks);
  PosteriorTable table = model.contents().problem(data)->tabulate();
  gather(ranks, table.trial, table.time, table.state_mean, table.state_sd, table.signal_mean,
         table.signal_sd);
  table.dated = data.timeline().dated;
  return table;
}

std::string estimates(MPI_Comm comm, const FittedModel& model) {
  const Model& values = model.contents().model();
  if (!values.mechanism) return "";
  return fmt::format("{}\n{}{}", estimates_header, shared_estimate_lines(values),
                     trial_estimate_lines(values, posterior(comm, model), model.trial_ids()));
}

Forecast forecast(MPI_Comm comm, const FittedModel& model, const ForecastOptions& options,
                  const NewData& data, const Output& output) {
  const FittedModel probed = with_probes(comm, model, data);
  const Call call(comm, probed, data, output, forecast_files);
  const DataOptions reading = options_for(*call.fitted, data).data;
  Forecast result =
      forecast(*call.fitted, call.data, is_new(data) ? &reading : nullptr, options, call.notify);
  if (call.folder) write_forecast(*call.folder, *call.fitted, result);
  if (output.gather) {
    gather(call.comm, result.trial, result.diverged, result.time, result.mean, result.signal_mean,
           result.signal_covariance);
    for (Numbers& quantile : result.quantiles) gather(call.comm, quantile);
  }
  return result;
}

SamplePaths sample(MPI_Comm comm, const FittedModel& model, const SampleOptions& options,
                   const NewData& data, const Output& output) {
  if (is_new(data)) refuse("Samples follow the model's own trials. For new ones, `infer` first.");
  const Call call(comm, model, data, output, samples_files);
  SamplePaths result = sample(*call.fitted, call.data, options, call.notify);
  if (call.folder) write_samples(*call.folder, *call.fitted, result);
  if (output.gather) gather(call.comm, result.latent, result.signal);
  return result;
}

Analysis analyze(MPI_Comm comm, const FittedModel& model, const AnalyzeOptions& options,
                 const Output& output) {
  const Call call(comm, model, {}, output, analysis_files);
  Analysis analysis = analyze(*call.fitted, call.data, options);
  if (call.folder) write_analysis(*call.folder, *call.fitted, analysis);
  return analysis;
}

Scores evaluate(MPI_Comm comm, const FittedModel& model, const EvaluateOptions& options,
                const NewData& data, const Output& output) {
  if (!data.probes.empty())
    refuse("Probes are for `infer` and `forecast`. Evaluate what `infer` gives.");
  const Call call(comm, model, data, output, scores_files, options.truth);
  const Fitted& fitted = *call.fitted;
  const Dataset own = is_new(data) ? fitted.data_on(call.comm) : call.data;
  const std::optional<Dataset> truth = read_truth(call.comm, fitted, data, options);
  const Evaluation on{&own, options_for(fitted, data), is_new(data) ? &call.data : nullptr,
                      truth ? &*truth : nullptr};
  Scores scores = evaluate(fitted, on, options, call.notify);
  if (call.folder) write_scores(*call.folder, fitted, scores);
  return scores;
}

}  // namespace hsde
