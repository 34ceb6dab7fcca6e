#include "store/checkpoint.hpp"

#include <deque>

namespace hsde {
namespace {

/// Calls `visit(name, number)` for each scalar of `state`.
template <class State, class Visit>
void for_each_scalar(State& state, Visit visit) {
  visit("training/step", state.step);
  visit("training/decay_start", state.schedule.decay_start);
  visit("training/window_end", state.schedule.window_end);
  visit("training/window_sum", state.schedule.window_sum);
  visit("training/window_count", state.schedule.window_count);
  visit("training/previous_mean", state.schedule.previous_mean);
  visit("training/moments_start", state.moments_start);
  visit("training/skipped", state.skipped);
  visit("training/skipped_in_a_row", state.skipped_in_a_row);
  visit("training/rollbacks", state.rollbacks);
  visit("training/converged", state.converged);
  visit("training/seconds", state.seconds);
  visit("training/first_loss", state.first_loss);
  visit("training/snapshot_loss", state.snapshot_loss);
}

/// Calls `visit(name, vector)` for each distributed vector of `state`.
template <class State, class Visit>
void for_each_vector(State& state, Visit visit) {
  if (!state.adam) return;
  for (auto [name, shard] : {std::pair{"mean", &state.adam->mean},
                             {"square", &state.adam->square},
                             {"snapshot", &state.adam->snapshot}}) {
    visit(fmt::format("training/{}/shared", name), shard->shared);
    visit(fmt::format("training/{}/points", name), shard->points);
  }
}

}  // namespace

void write_checkpoint(const OutputFolder& folder, const Problem& problem, const Request& request,
                      const TrainingState& state) {
  Hdf5Writer file(problem.comm());
  const ProblemRecord record(file, problem, request);
  file.add("training/floors", problem.model->parameters.floors());
  file.add_rows("training/history", state.history, {2});
  for_each_scalar(state, [&](const char* name, auto value) { file.add(name, value); });
  std::deque<Entries> lent;
  for_each_vector(state, [&](const std::string& name, const DistributedVector& vector) {
    file.add_rows(name, lent.emplace_back(vector.get()));
  });
  file.write(folder / run_file::checkpoint, folder / run_file::previous_checkpoint);
}

void read_training_state(const SharedReader& file, Problem& problem, TrainingState& state) {
  for_each_scalar(state, [&]<class Number>(const char* name, Number& value) {
    value = file.scalar<Number>(name);
  });
  for_each_vector(state, [&](const std::string& name, DistributedVector& vector) {
    file.read_rows(name, vector, 1);
  });
  const Numbers floors = file.read<double>("training/floors");
  const std::span<double> target = problem.model->parameters.floors();
  problem.comm().on_root([&] {
    if (floors.size() != target.size()) file.file().fail("it has other parameters");
    state.history = file.file().read<double>("training/history");
  });
  std::copy(floors.begin(), floors.end(), target.begin());
}

}  // namespace hsde
