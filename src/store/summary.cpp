#include "store/summary.hpp"

#include <fstream>
#include <sstream>

#include "io/json_output.hpp"

namespace hsde {
namespace {

/// Calls `visit(key, member)` for each plain member.
template <class Visit>
void for_each_member(Summary& summary, Visit visit) {
  visit("steps", summary.steps);
  visit("skipped_steps", summary.skipped_steps);
  visit("ranks", summary.ranks);
  visit("trials", summary.trials);
  visit("channels", summary.channels);
  visit("observations", summary.observations);
  visit("seconds", summary.seconds);
  visit("ms_per_step", summary.ms_per_step);
  visit("samples_per_step", summary.samples_per_step);
  visit("noise", summary.noise);
  visit("diffusion", summary.diffusion);
  visit("nelbo", summary.nelbo);
  visit("nelbo_se", summary.nelbo_se);
}

}  // namespace

Summary summarize(const Training& training, bool finished, const Estimate& nelbo) {
  const Problem& problem = training.problem;
  const Model& model = *problem.model;
  Summary summary;
  summary.finished = finished;
  if (!training.state.adam || !problem.options.train.steps)
    summary.converged = training.state.converged == 1;
  if (problem.options.train.steps == 0) summary.converged.reset();
  summary.steps = training.state.step;
  summary.skipped_steps = training.state.skipped;
  summary.ranks = problem.comm().size();
  summary.trials = std::ssize(problem.trial_times.trials);
  summary.channels = problem.data->channels();
  summary.observations = problem.rows();
  summary.seconds = problem.comm().max(training.state.seconds);
  if (summary.steps > 0)
    summary.ms_per_step = 1e3 * summary.seconds / static_cast<double>(summary.steps);
  summary.samples_per_step = samples_per_step(problem);
  summary.noise = model.likelihood->noise(model.parameters, model.units);
  summary.diffusion = model.diffusion.sd(model.parameters, model.units);
  summary.nelbo = nelbo.value;
  summary.nelbo_se = nelbo.se;
  summary.timing = training.timers.summarize(problem.comm());
  return summary;
}

Fit make_fit(Summary summary, const Model& model) {
  Fit fit{std::move(summary), {}};
  for (NamedArray& array : model.describe()) {
    fit.model[array.name] = {{array.shape.begin(), array.shape.end()}, std::move(array.values)};
  }
  return fit;
}

void write_summary(const Communicator& comm, const std::filesystem::path& path, Summary summary) {
  Json json{{"status", summary.finished ? "finished" : "stopped"}};
  json["converged"] = summary.converged ? Json(*summary.converged) : Json();
  for_each_member(summary, [&](const char* key, const auto& value) { json[key] = value; });
  for (const PhaseTime& phase : summary.timing) {
    json["timing"][phase.name] = {{"mean", phase.mean}, {"max", phase.max}};
  }
  write_json(comm, path, json);
}

Summary read_summary(const Communicator& comm, const std::filesystem::path& path) {
  std::ostringstream stream;
  if (comm.is_root()) stream << std::ifstream(path).rdbuf();
  std::string text = stream.str();
  comm.broadcast(text);
  try {
    const Json json = Json::parse(text);
    Summary summary;
    summary.finished = json.at("status") == "finished";
    if (json.at("converged").is_boolean()) summary.converged = json["converged"].get<bool>();
    for_each_member(summary, [&](const char* key, auto& value) { json.at(key).get_to(value); });
    for (const auto& [name, phase] : json.at("timing").items()) {
      summary.timing.push_back({name, phase.at("mean"), phase.at("max")});
    }
    return summary;
  } catch (const Json::exception& error) {
    fail(Failure::io, "{} is damaged: {}", path.string(), error.what());
  }
}

}  // namespace hsde
