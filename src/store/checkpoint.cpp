#include "store/checkpoint.hpp"

#include <deque>

#include "linear/saved_numbers.hpp"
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

/// Calls `visit(name, this rank's part)` for each vector that natural-gradient learning remembers.
template <class State, class Visit>
void for_each_pair(State& state, Visit visit) {
  for (int n = 0; auto& pair : state.natural.pairs) {
    visit(fmt::format("natural/step{}", n), pair.step.points);
    visit(fmt::format("natural/change{}", n++), pair.change.points);
  }
}

/// `lent` keeps the vectors' entries until the file is written.
void add_state(Hdf5Writer& file, const std::string& group, const Training& state,
               std::deque<Entries>& lent) {
  file.add_rows(group + "history", state.history, {2});
  if (!state.problem.posterior) {
    NumberWriter saved;
    saved(state.exact_state, state.linear.has_value());
    if (state.linear) candidate_fields(*state.linear, saved);
    file.add(group + "exact", saved.numbers);
  }
  if (state.natural.model_metric.size() > 0) {
    NumberWriter saved;
    NaturalState::fields(state.natural, saved);
    file.add(group + "natural/state", saved.numbers);
    for_each_pair(state, [&](const std::string& name, const Vector& points) {
      file.add_rows(group + name, std::span(points.data(), points.size()));
    });
  }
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
  if (file.has(group + "natural")) {
    const Numbers numbers = file.read<double>(group + "natural/state");
    NumberReader saved(numbers);
    NaturalState::fields(state.natural, saved);
    for_each_pair(state, [&](const std::string& name, Vector& points) {
      points.resize(state.problem.points->owned().size());
      file.read_rows(group + name, state.problem.points->owned(), 1, entries_of(points));
    });
  }
  if (state.problem.posterior) return;
  const Numbers numbers = file.read<double>(group + "exact");
  NumberReader saved(numbers);
  bool structured = false;
  saved(state.exact_state, structured);
  if (structured) candidate_fields(state.linear.emplace(), saved);
}

/// For a training beside the main one, whose Problem is made anew on resuming.
void add_side(Hdf5Writer& file, const std::string& group, const Training& training,
              std::deque<Entries>& lent) {
  const Problem& problem = training.problem;
  add_state(file, group, training, lent);
  file.add(group + "samples", std::int64_t{training.samples});
  file.add(group + "parameters", problem.model->parameters.values());
  file.add_rows(group + "points",
                lent.emplace_back(problem.points->get()).first(problem.points->owned().size()));
}

void read_into(const SharedReader& file, const std::string& name, std::span<double> target) {
  const Numbers numbers = file.read<double>(name);
  if (numbers.size() != target.size()) file.file().fail("it has other parameters");
  std::ranges::copy(numbers, target.begin());
}

void read_side(const SharedReader& file, const std::string& group, Training& training) {
  read_state(file, group, training);
  training.samples = static_cast<int>(file.scalar<std::int64_t>(group + "samples"));
  read_into(file, group + "parameters", training.problem.model->parameters.values());
  file.read_rows(group + "points", *training.problem.points, 1);
}

void add_choice(Hdf5Writer& file, const Choice& choice) {
  std::vector<std::string> texts{choice.model};
  Numbers figures{choice.seconds};
  for (const auto& [name, states, score, held_out] : choice.candidates) {
    texts.push_back(name);
    figures.insert(figures.end(), {static_cast<double>(states), score, held_out ? 1.0 : 0.0});
  }
  file.add_texts("choice/texts", texts);
  file.add("choice/figures", figures);
}

Choice read_choice(const SharedReader& file) {
  const auto texts = file.read<std::string>("choice/texts");
  const Numbers figures = file.read<double>("choice/figures");
  Choice choice{texts.at(0), {}, figures.at(0)};
  for (std::size_t n = 1; n < texts.size(); ++n) {
    choice.candidates.push_back({texts[n], std::llround(figures.at(3 * n - 2)),
                                 figures.at(3 * n - 1), figures.at(3 * n) != 0});
  }
  return choice;
}

}  // namespace

void write_checkpoint(const OutputFolder& folder, const Work& work) {
  const auto& [course, ladder] = work;
  const Training& training = *course.training;
  Hdf5Writer file(folder.comm());
  const Record record(file, training.recipe(), training.problem, course.equations,
                      course.choice.rivals);
  std::deque<Entries> lent;
  file.add("training/floors", training.problem.model->parameters.floors());
  add_state(file, "training/", training, lent);
  if (course.likelihood) file.add("likelihood", course.likelihood->save());
  if (!course.conditioned.empty()) file.add("conditioned", course.conditioned);
  if (course.of_equations.offsets.size() > 0)
    file.add("equation_draws", to_numbers(course.of_equations.offsets.reshaped<Eigen::RowMajor>()));
  if (course.refit) {
    add_side(file, "refit/", *course.refit, lent);
    file.add("refit/degree", std::int64_t{course.refit->problem.plan.elements()->degree});
    file.add("refit/replaced_seconds", course.replaced_seconds);
  }
  if (!course.choice.model.empty()) add_choice(file, course.choice);
  if (ladder) file.add("ladder/state", ladder->save());
  if (ladder && ladder->contestant) add_side(file, "ladder/", *ladder->contestant, lent);
  folder.write({run_file::checkpoint, run_file::previous_checkpoint}, "", [&] {
    file.write(folder / run_file::checkpoint, folder / run_file::previous_checkpoint);
  });
}

Work read_checkpoint(const StoredRun& stored, const Dataset& data, const Recipe& recipe) {
  const SharedReader& file = stored.file();
  Work work;
  Course& course = work.course;
  if (file.has("ladder")) {
    work.ladder = std::make_unique<Ladder>(data, recipe.given);
    work.ladder->restore(file.read<double>("ladder/state"));
    if (work.ladder->contestant) read_side(file, "ladder/", *work.ladder->contestant);
    course = work.ladder->winner();
    return work;
  }
  course.training = std::make_unique<Training>(data, Plan(recipe));
  if (file.has("choice")) course.choice = read_choice(file);
  course.choice.rivals = stored.rivals();
  Training& training = *course.training;
  stored.read_values(training.problem);
  read_state(file, "training/", training);
  read_into(file, "training/floors", training.problem.model->parameters.floors());

  if (recipe.deck.train.steps != stored.recipe().deck.train.steps) {
    training.schedule.decay_start = training.step;
    training.converged = 0;
    return work;  // what followed the old end no longer holds
  }
  course.equations = stored.equations(training.problem.plan);
  if (file.has("likelihood")) course.likelihood.emplace().restore(file.read<double>("likelihood"));
  if (file.has("conditioned")) {
    course.conditioned.resize(training.problem.model->parameters.size());
    read_into(file, "conditioned", course.conditioned);
  }
  if (file.has("equation_draws")) {
    course.of_equations = {Uncertainty::Of::coefficients,
                           Matrix(Uncertainty::draws, training.problem.model->parameters.size())};
    read_into(file, "equation_draws", entries_of(course.of_equations.offsets));
  }
  if (file.has("refit")) {
    course.refit = course.start_refit(static_cast<int>(file.scalar<std::int64_t>("refit/degree")));
    read_side(file, "refit/", *course.refit);
    if (file.has("refit/replaced_seconds"))
      course.replaced_seconds = file.scalar<double>("refit/replaced_seconds");
  }
  return work;
}

}  // namespace hsde
