#include "store/checkpoint.hpp"

#include <deque>

#include "store/run_folder.hpp"

namespace hsde {
namespace {

/// Calls `visit(name, number)` for each scalar of `state`.
template <class State, class Visit>
void for_each_scalar(State& state, Visit visit) {
  visit("step", state.step);
  visit("decay_start", state.schedule.decay_start);
  visit("window_end", state.schedule.window_end);
  visit("window_sum", state.schedule.window_sum);
  visit("window_count", state.schedule.window_count);
  visit("previous_mean", state.schedule.previous_mean);
  visit("moments_start", state.moments_start);
  visit("skipped", state.skipped);
  visit("skipped_in_a_row", state.skipped_in_a_row);
  visit("rollbacks", state.rollbacks);
  visit("converged", state.converged);
  visit("seconds", state.seconds);
  visit("first_loss", state.first_loss);
  visit("snapshot_loss", state.snapshot_loss);
}

/// Calls `visit(name, vector)` for each distributed vector of `state`.
template <class State, class Visit>
void for_each_vector(State& state, Visit visit) {
  if (!state.adam) return;
  for (auto [name, shard] : {std::pair{"mean", &state.adam->mean},
                             {"square", &state.adam->square},
                             {"snapshot", &state.adam->snapshot}}) {
    visit(fmt::format("{}/shared", name), shard->shared);
    visit(fmt::format("{}/points", name), shard->points);
  }
}

/// `lent` keeps the vectors' entries until the file is written.
void add_state(Hdf5Writer& file, const std::string& group, const Training& state,
               std::deque<Entries>& lent) {
  file.add_rows(group + "history", state.history, {2});
  for_each_scalar(state, [&](const char* name, auto value) { file.add(group + name, value); });
  for_each_vector(state, [&](const std::string& name, const DistributedVector& vector) {
    file.add_rows(group + name, lent.emplace_back(vector.get()));
  });
}

void read_state(const SharedReader& file, const std::string& group, Training& state) {
  for_each_scalar(state, [&]<class Number>(const char* name, Number& value) {
    value = file.scalar<Number>(group + name);
  });
  for_each_vector(state, [&](const std::string& name, DistributedVector& vector) {
    file.read_rows(group + name, vector, 1);
  });
  file.comm().on_root([&] { state.history = file.file().read<double>(group + "history"); });
}

}  // namespace

void write_checkpoint(const OutputFolder& folder, const Course& course) {
  const Training& training = *course.training;
  Hdf5Writer file(folder.comm());
  const Record record(file, training.recipe(), training.problem, course.equations);
  std::deque<Entries> lent;
  file.add("training/floors", training.problem.model->parameters.floors());
  add_state(file, "training/", training, lent);
  if (course.refit) {
    const Problem& problem = course.refit->problem;
    add_state(file, "refit/", *course.refit, lent);
    file.add_rows("refit/points",
                  lent.emplace_back(problem.points->get()).first(problem.points->owned().size()));
  }
  folder.write({run_file::checkpoint, run_file::previous_checkpoint}, "", [&] {
    file.write(folder / run_file::checkpoint, folder / run_file::previous_checkpoint);
  });
}

Course read_checkpoint(const StoredRun& stored, const Dataset& data, const Recipe& recipe) {
  const SharedReader& file = stored.file();
  Course course{std::make_unique<Training>(data, Plan(recipe))};
  Training& training = *course.training;
  stored.read_values(training.problem);
  read_state(file, "training/", training);
  const Numbers floors = file.read<double>("training/floors");
  const std::span<double> target = training.problem.model->parameters.floors();
  if (floors.size() != target.size()) file.file().fail("it has other parameters");
  std::ranges::copy(floors, target.begin());

  if (recipe.deck.train.steps != stored.recipe().deck.train.steps) {
    training.schedule.decay_start = training.step;
    training.converged = 0;
    return course;  // what followed the old end no longer holds
  }
  course.equations = stored.equations(training.problem.plan);
  if (file.has("refit")) {
    course.start_refit();
    read_state(file, "refit/", *course.refit);
    file.read_rows("refit/points", *course.refit->problem.points, 1);
  }
  return course;
}

}  // namespace hsde
