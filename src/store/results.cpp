#include "store/results.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "data/dates.hpp"
#include "io/csv_output.hpp"
#include "objective/posterior_table.hpp"
#include "store/results_axes.hpp"

namespace hsde {
namespace {

constexpr Index max_csv_lines = 2'000'000;

/// Makes the table count trials as /data does, with those that are held out.
void number_among_all_trials(PosteriorTable& table, const Timeline& timeline) {
  std::vector<std::int64_t> number;
  for (Index n = 0; n < std::ssize(timeline.trials); ++n) {
    if (timeline.trials[n].fitted.size() > 0) number.push_back(n);
  }
  for (std::int64_t& trial : table.trial) trial = number[trial];
}

void write_hdf5(const OutputFolder& folder, const Problem& problem, const Request& request,
                const PosteriorTable& table) {
  Hdf5Writer file(problem.comm());
  const ProblemRecord record(file, problem, request);
  Numbers rows;
  problem.data->store(file, rows);
  for (NamedArray& array : problem.model->describe()) {
    std::replace(array.name.begin(), array.name.end(), '.', '/');
    file.add("model/" + array.name, array.values, array.shape);
  }
  file.add_rows("posterior/trial", table.trial);
  file.add_rows("posterior/time", table.time);
  file.add_rows("posterior/latent_mean", table.state_mean, {problem.model->dim()});
  file.add_rows("posterior/latent_sd", table.state_sd, {problem.model->dim()});
  file.add_rows("posterior/signal_mean", table.signal_mean, {problem.model->channels()});
  file.add_rows("posterior/signal_sd", table.signal_sd, {problem.model->channels()});
  label_results(file, *problem.data, problem.model->dim());
  file.write(folder / run_file::results);
}

/// The columns of a PosteriorTable that one CSV file shows.
struct LongTable {
  std::string_view file, column;
  std::vector<std::string> names;
  const Numbers *mean, *sd;
};

void write_long_table(const OutputFolder& folder, const Dataset& data, const PosteriorTable& table,
                      LongTable shown, const Notify& notify) {
  const Index width = std::ssize(shown.names);
  const Index count = data.comm().sum(table.rows()) * width;
  if (count > max_csv_lines) {
    notify(fmt::format("{} is left out, as it would have {} lines. See /posterior in {}.",
                       shown.file, count, run_file::results));
    return;
  }
  for (std::string& name : shown.names) name = csv_field(name);
  std::string lines;
  for (Index row = 0; row < table.rows(); ++row) {
    const std::string key = csv_field(data.timeline().trials[table.trial[row]].id) + ',' +
                            format_time(table.time[row], data.timeline().dated);
    for (Index i = 0; i < width; ++i) {
      fmt::format_to(std::back_inserter(lines), "{},{},{},{}\n", key, shown.names[i],
                     (*shown.mean)[row * width + i], (*shown.sd)[row * width + i]);
    }
  }
  write_csv(data.comm(), folder / shown.file, fmt::format("trial,time,{},mean,sd", shown.column),
            lines);
}

std::string history_lines(const TrainingState& state) {
  std::string lines;
  for (std::size_t n = 0; 2 * n < state.history.size(); ++n) {
    fmt::format_to(std::back_inserter(lines), "{},{},{}\n", n + 1, state.history[2 * n],
                   state.history[2 * n + 1]);
  }
  return lines;
}

}  // namespace

void write_results(const OutputFolder& folder, const Problem& problem, const Request& request,
                   const TrainingState& state, const Notify& notify) {
  const Dataset& data = *problem.data;
  PosteriorTable table =
      tabulate(*problem.model, *problem.posterior, problem.partition, problem.points->entries());
  number_among_all_trials(table, data.timeline());
  write_hdf5(folder, problem, request, table);
  write_csv(data.comm(), folder / run_file::history, "step,seconds,loss", history_lines(state));

  std::vector<std::string> states;
  for (Index k = 1; k <= problem.model->dim(); ++k) states.push_back(std::to_string(k));
  write_long_table(
      folder, data, table,
      {run_file::posterior, "channel", data.channels(), &table.signal_mean, &table.signal_sd},
      notify);
  write_long_table(folder, data, table,
                   {run_file::latent, "state", states, &table.state_mean, &table.state_sd}, notify);
}

std::filesystem::path results_file(const std::filesystem::path& run) {
  return run.extension() == ".h5" ? run : run / run_file::results;
}

StoredProblem open_results(const Communicator& comm, const std::filesystem::path& folder) {
  const std::filesystem::path path = results_file(folder);
  comm.on_root([&] {
    if (file_exists(path)) return;
    refuse("There is no {}. {}", path.string(),
           file_exists(folder / run_file::checkpoint) ? "Finish the fit with `hsde fit --resume`."
                                                      : "Give the folder that `hsde fit` wrote.");
  });
  return {comm, path};
}

}  // namespace hsde
