#include <algorithm>
#include <bit>

#include "base/recover.hpp"
#include "deck/deck.hpp"
#include "plan/defaults.hpp"
#include "store/checkpoint.hpp"
#include "store/results.hpp"
#include "store/run_folder.hpp"

namespace hsde {
namespace {

/// These keys say where the data are, or how to go on; the others say what is fitted.
bool may_change(const std::string& key) {
  return key == "data.path" || key == "data.inputs.path" || key.starts_with("checkpoint.") ||
         (key.starts_with("train.") && key != "train.seed" && key != "train.optimizer");
}

/// Runs `read`. Returns the message if it finds a file damaged.
template <class Read>
std::optional<std::string> damage_in(Read read) {
  const std::optional<Error> error = error_in(read);
  if (error && error->failure() != Failure::io) throw Error(*error);
  return error ? std::optional(error->what()) : std::nullopt;
}

/// How the data, or a model that is given, differ from those that were `stored`.
std::optional<std::string> change_of_data(const StoredRun& stored, const Request& request,
                                          const OutputFolder& folder) {
  const SharedReader& file = stored.file();
  // The last bit of a logarithm depends on the machine.
  const double rounding = request.given.data.transform == "none" ? 0 : 5e-16;
  std::optional<std::string> change;
  const auto compare = [&](const SharedReader& with) {
    change = request.data->change_from(Dataset::restore(with), rounding);
  };
  if (file.has("data")) {
    compare(file);
  } else if (folder.owns(run_file::results)) {
    damage_in([&] { compare(SharedReader(folder.comm(), folder / run_file::results)); });
  }
  if (change) return change;
  if (stored.format() > 1) {
    if (request.fitted == nullptr || file.scalar<std::string>("fit") == id_of(*request.fitted))
      return {};
    return "the fitted model has changed";
  }
  std::uint64_t hash = request.data->format1_fingerprint();
  if (request.fitted != nullptr)
    hash += checksum(std::as_bytes(request.fitted->parameters.values()));
  if (hash == std::bit_cast<std::uint64_t>(file.scalar<std::int64_t>("internal/fingerprint")))
    return {};
  return request.fitted != nullptr ? "the data, or the fitted model, have changed"
                                   : "a time or a value in the data has changed";
}

/// The stored recipe, with the changes that `request` makes. A key that is given as it was keeps
/// the stored value, so a default that a later release changes is no change.
Recipe continued_recipe(const StoredRun& stored, const Request& request,
                        const OutputFolder& folder) {
  const auto refuse_change = [&](const std::string& difference) {
    refuse("Cannot resume {}: {}. Undo the change, or start again with --force or another --out.",
           folder.path().string(), difference);
  };
  const Dataset& data = *request.data;
  Recipe recipe = stored.recipe();
  auto given_then = deck_entries(recipe.given);
  auto given_now = deck_entries(request.given);
  auto then = deck_entries(recipe.deck);
  auto now = deck_entries(with_defaults(request.given, trial_times_of(data, recipe.units.time),
                                        std::ssize(data.channels())));
  const auto shown = [](const std::string& value) { return value.empty() ? "unset" : value; };

  std::vector<std::string> changes;
  for (const std::string& key : deck_keys()) {
    if (given_then[key] == given_now[key] || then[key] == now[key]) continue;
    if (!may_change(key)) {
      refuse_change(fmt::format("{} was {} and is now {}", key, shown(then[key]), shown(now[key])));
    }
    if (!now[key].empty()) changes.push_back(key + "=" + now[key]);
  }
  if (recipe.inferred != (request.fitted != nullptr)) refuse_change("another command wrote it");
  if (const auto change = change_of_data(stored, request, folder)) refuse_change(*change);
  apply_overrides(recipe.deck, changes);
  recipe.deck.train.clip_norm = request.given.train.clip_norm;
  return {request.given,   recipe.deck,         recipe.units,
          data.channels(), data.inputs().names, recipe.inferred};
}

}  // namespace

std::optional<Fitted> finished_fit(const OutputFolder& folder, const Request& request) {
  std::optional<Fitted> fitted;
  if (!folder.owns(run_file::summary)) return fitted;
  damage_in([&] {
    const Summary summary = read_summary(folder.comm(), folder / run_file::summary);
    if (!summary.finished) return;
    const StoredRun stored(folder.comm(), folder / run_file::results,
                           request.given.model.drift.user);
    const Recipe recipe = continued_recipe(stored, request, folder);
    if (recipe.deck.train.steps <= stored.recipe().deck.train.steps.value_or(summary.steps))
      fitted = read_results(stored, folder / run_file::results);
  });
  return fitted;
}

std::optional<Work> resume(const OutputFolder& folder, const Request& request,
                           const Notify& notify) {
  std::string damage;
  for (const std::string_view name : {run_file::checkpoint, run_file::previous_checkpoint}) {
    if (!folder.owns(name)) continue;
    std::optional<Work> work;
    if (const auto found = damage_in([&] {
          const StoredRun stored(folder.comm(), folder / name, request.given.model.drift.user);
          work = read_checkpoint(stored, *request.data, continued_recipe(stored, request, folder));
        })) {
      damage += *found + " ";
      continue;
    }
    if (!damage.empty()) {
      notify(fmt::format("{}Falling back to {}.", damage, name));
      folder.remove({run_file::checkpoint});  // or the next write would keep it as the previous one
    }
    return work;
  }
  if (!damage.empty()) fail(Failure::io, "{}Restore a copy, or start again with --force.", damage);
  if (folder.owns(run_file::results)) {
    refuse("{} has results but no checkpoint to go on from. Start again with --force.",
           folder.path().string());
  }
  return {};
}

}  // namespace hsde
