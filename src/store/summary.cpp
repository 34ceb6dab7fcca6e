#include <fstream>
#include <sstream>

#include "io/json_output.hpp"
#include "store/results.hpp"
#include "store/run_folder.hpp"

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

Json json_of(Summary summary) {
  Json json{{"status", summary.finished ? "finished" : "stopped"}};
  json["converged"] = summary.converged ? Json(*summary.converged) : Json();
  for_each_member(summary, [&](const char* key, const auto& value) { json[key] = value; });
  for (const PhaseTime& phase : summary.timing) {
    json["timing"][phase.name] = {{"mean", phase.mean}, {"max", phase.max}};
  }
  json["model"] = summary.model;
  json["candidates"] = Json::array();
  for (const auto& [name, states, score, held_out] : summary.candidates) {
    json["candidates"].push_back(
        {{"name", name}, {"states", states}, {"score", score}, {"held_out", held_out}});
  }
  return json;
}

}  // namespace

std::string json_text(const Summary& summary) {
  return text_of(json_of(summary));
}

void write_summary(const OutputFolder& folder, const Fitted& fitted) {
  const Json json = of_fit(json_of(fitted.summary), fitted.id);
  folder.write({run_file::summary}, fitted.id,
               [&] { write_json(folder.comm(), folder / run_file::summary, json); });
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
    summary.model = json.value("model", "");
    for (const Json& entry : json.value("candidates", Json::array())) {
      const Json& score = entry.at("score");  // null for a model that diverged
      summary.candidates.push_back({entry.at("name"), entry.at("states"),
                                    score.is_null() ? HUGE_VAL : score.get<double>(),
                                    entry.at("held_out")});
    }
    return summary;
  } catch (const Json::exception& error) {
    fail(Failure::io, "{} is damaged: {}", path.string(), error.what());
  }
}

}  // namespace hsde
