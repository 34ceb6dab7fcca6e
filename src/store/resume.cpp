#include "store/resume.hpp"

#include <algorithm>
#include <set>

#include "deck/deck.hpp"
#include "plan/defaults.hpp"
#include "store/checkpoint.hpp"
#include "store/summary.hpp"

namespace hsde {
namespace {

/// These keys say where the data are, or how to go on; the others say what is fitted.
bool may_change(const std::string& key) {
  return key == "data.path" || key == "data.inputs.path" || key.starts_with("checkpoint.") ||
         (key.starts_with("train.") && key != "train.seed" && key != "train.optimizer");
}

/// The stored options, with the changes that `request` makes. A key that is given as it was keeps
/// the stored value, so a default that a later release changes is no change.
Options continued_options(const StoredProblem& stored, const Dataset& data, const Request& request,
                          const OutputFolder& folder) {
  const auto refuse_change = [&](const std::string& difference) {
    refuse("Cannot resume {}: {}. Undo the change, or start again with --force or another --out.",
           folder.path().string(), difference);
  };
  const TrialTimes trial_times = trial_times_of(data, stored.typical_gap());
  auto given_then = deck_entries(stored.request().given);
  auto given_now = deck_entries(request.given);
  auto then = deck_entries(stored.options());
  auto now = deck_entries(with_defaults(request.given, trial_times, std::ssize(data.channels())));
  const auto shown = [](const std::string& value) { return value.empty() ? "unset" : value; };

  Options options = stored.options();
  std::vector<std::string> changes;
  for (const std::string& key : deck_keys()) {
    if (given_then[key] == given_now[key] || then[key] == now[key]) continue;
    if (!may_change(key)) {
      refuse_change(fmt::format("{} was {} and is now {}", key, shown(then[key]), shown(now[key])));
    }
    if (!now[key].empty()) changes.push_back(key + "=" + now[key]);
  }
  if (stored.request().inferred != request.inferred) refuse_change("another command wrote it");
  if (stored.request().fingerprint != request.fingerprint) {
    const auto size = stored.file().scalar<std::string>("internal/data_size");
    if (size != data.describe_size()) {
      refuse_change(fmt::format("the data had {}, and now have {}", size, data.describe_size()));
    }
    refuse_change(fmt::format("a time or a value in the data{} has changed",
                              request.inferred ? ", or the fitted model," : ""));
  }
  apply_overrides(options, changes);
  options.train.clip_norm = request.given.train.clip_norm;
  options.model.drift.user = request.given.model.drift.user;
  return options;
}

std::unique_ptr<Work> read_checkpoint(const OutputFolder& folder, std::string_view name,
                                      const Dataset& data, const Request& request) {
  const StoredProblem stored(data.comm(), folder / name);
  const Options options = continued_options(stored, data, request, folder);
  auto work = std::make_unique<Work>(stored.problem(data, options));
  work->problem->samples_are_given = request.given.train.samples.has_value();
  read_training_state(stored.file(), *work->problem, work->state);
  if (options.train.steps != stored.options().train.steps) {
    work->state.schedule.decay_start = work->state.step;
    work->state.converged = 0;
  }
  return work;
}

/// Runs `read`. Returns the message if it finds a file damaged.
template <class Read>
std::optional<std::string> damage_in(Read read) {
  try {
    read();
    return {};
  } catch (const RankError&) {
    throw;
  } catch (const Error& error) {
    if (error.failure() != Failure::io) throw;
    return error.what();
  }
}

}  // namespace

std::optional<Fit> finished_fit(const OutputFolder& folder, const Dataset& data,
                                const Request& request) {
  std::optional<Fit> fit;
  if (!folder.has(run_file::summary)) return fit;
  damage_in([&] {
    const Summary summary = read_summary(data.comm(), folder / run_file::summary);
    if (!summary.finished) return;
    const StoredProblem stored(data.comm(), folder / run_file::results);
    const Options options = continued_options(stored, data, request, folder);
    if (options.train.steps <= stored.options().train.steps.value_or(summary.steps))
      fit = make_fit(summary, *stored.model(options));
  });
  return fit;
}

std::unique_ptr<Work> resume(const OutputFolder& folder, const Dataset& data,
                             const Request& request, const Notify& notify) {
  std::string damage;
  for (const std::string_view name : {run_file::checkpoint, run_file::previous_checkpoint}) {
    if (!folder.has(name)) continue;
    std::unique_ptr<Work> work;
    if (const auto found =
            damage_in([&] { work = read_checkpoint(folder, name, data, request); })) {
      damage += *found + " ";
      continue;
    }
    if (!damage.empty()) {
      notify(fmt::format("{}Falling back to {}.", damage, name));
      folder.remove(run_file::checkpoint);  // or the next write would keep it as the previous one
    }
    return work;
  }
  if (!damage.empty()) fail(Failure::io, "{}Restore a copy, or start again with --force.", damage);
  if (folder.has(run_file::results)) {
    refuse("{} has results but no checkpoint to go on from. Start again with --force.",
           folder.path().string());
  }
  return nullptr;
}

}  // namespace hsde
