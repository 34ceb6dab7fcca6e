#include "store/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "base/recover.hpp"
#include "data/dates.hpp"
#include "inference/mechanism/estimates.hpp"
#include "io/csv_output.hpp"
#include "store/run_folder.hpp"

namespace hsde {
namespace {

constexpr Index max_csv_lines = 2'000'000;

void label_results(Hdf5Writer& file, const Dataset& data, Index states) {
  // xarray reads one group at a time, so each has scales of its own.
  file.add_texts("posterior/channel", data.channels());
  file.add_texts("model/observation/channel", data.channels());
  file.add_counting("posterior/state", states);
  for (const char* time : {"data/time", "posterior/time"}) {
    if (data.timeline().dated) file.mark_as_dates(time);
  }

  file.name_axes({"data/values", "data/exposure", "posterior/trial", "posterior/signal_*"},
                 {"time", "channel"});
  file.name_axes({"data/trial_rows", "data/trial_source"}, {"trial_id", "bound"});
  file.name_axes({"data/input_rows"}, {"signal", "field"});
  file.name_axes({"data/input_knots"}, {"knot", "time_or_value"});
  file.name_axes({"posterior/latent_*"}, {"time", "state"});
  for (const std::string in : {"model/", "standard_error/"}) {
    file.name_axes({in + "*/layer*"}, {"output", "input"});
    file.name_axes({in + "drift/matrix", in + "drift/offset", in + "drift/wall/*",
                    in + "diffusion/*", in + "initial/*"},
                   {"state", "other_state"});
    file.name_axes({in + "drift/input_matrix"}, {"state", "input"});
    file.name_axes({in + "drift/terms"}, {"state", "monomial"});
    file.name_axes({in + "drift/powers"}, {"monomial", "variable"});
    file.name_axes({in + "observation/matrix"}, {"channel", "state"});
    file.name_axes({in + "observation/*"}, {"channel", "other_channel"});
  }
}

void write_hdf5(const OutputFolder& folder, const Fitted& fitted, const Problem& problem,
                const PosteriorTable& table) {
  Hdf5Writer file(problem.comm());
  const Record record(file, fitted.plan.recipe, problem, fitted.equations, fitted.rivals);
  for (auto& [name, shape, values] : fitted.standard_errors()) {
    std::ranges::replace(name, '.', '/');
    file.add("standard_error/" + name, values, shape);
  }
  file.add_text("internal/basis", fitted.basis);
  file.add_rows("internal/history", fitted.history, {2});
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

std::string history_lines(const Numbers& history) {
  std::string lines;
  for (std::size_t n = 0; 2 * n < history.size(); ++n) {
    fmt::format_to(std::back_inserter(lines), "{},{},{}\n", n + 1, history[2 * n],
                   history[2 * n + 1]);
  }
  return lines;
}

/// What format 1 kept only in the CSV file `path`: the last `count` fields of each line below the
/// header. A status counts as its place among the statuses.
Numbers numbers_in(const std::filesystem::path& path, int count) {
  Numbers numbers;
  std::ifstream file(path);
  std::string line;
  for (std::getline(file, line); std::getline(file, line);) {
    for (int n = 0; n < count; ++n) {
      const std::size_t comma = line.rfind(',');
      const std::string field = line.substr(comma + 1);
      const auto* const status = std::ranges::find(term_statuses, field);
      numbers.insert(numbers.end() - n, status != term_statuses.end()
                                            ? static_cast<double>(status - term_statuses.begin())
                                            : std::strtod(field.c_str(), nullptr));
      line = line.substr(0, comma);
    }
  }
  return numbers;
}

}  // namespace

void write_results(const OutputFolder& folder, const Fitted& fitted, const Notify& notify) {
  const Dataset data = fitted.data_on(folder.comm());
  const auto problem = fitted.problem(data);
  const PosteriorTable table = problem->tabulate();
  const std::vector<std::string> states = fitted.state_names();
  folder.write(results_of(fitted.plan), fitted.id, [&] {
    write_hdf5(folder, fitted, *problem, table);
    write_csv(data.comm(), folder / run_file::history, "step,seconds,loss",
              history_lines(fitted.history));
    write_long_table(
        folder, data, table,
        {run_file::posterior, "channel", data.channels(), &table.signal_mean, &table.signal_sd},
        notify);
    write_long_table(folder, data, table,
                     {run_file::latent, "state", states, &table.state_mean, &table.state_sd},
                     notify);
    write_equations(folder, fitted);
    if (!fitted.plan.model.equations) return;
    write_csv(data.comm(), folder / run_file::parameters, estimates_header,
              (data.comm().is_root() ? shared_estimate_lines(*problem->model) : "") +
                  trial_estimate_lines(*problem->model, table, data.trial_ids()));
  });
}

void write_equations(const OutputFolder& folder, const Fitted& fitted) {
  const Communicator& comm = folder.comm();
  const Equations& equations = fitted.equations;
  if (const std::string text = fitted.equations_text(); !text.empty())
    comm.on_root([&] { write_text_file(folder / run_file::equations, text); });
  if (equations.empty()) return;
  write_csv(comm, folder / run_file::coefficients, equations_header,
            comm.is_root() ? equations_lines(equations) : "");
}

Fitted read_results(const StoredRun& stored, const std::filesystem::path& path) {
  const SharedReader& file = stored.file();
  const Communicator& comm = file.comm();
  const Dataset data = Dataset::restore(file);
  Fitted fitted{Plan(stored.recipe()), nullptr,     "unknown",
                data.on(nullptr),      comm.rank(), comm.size()};
  const Plan& plan = fitted.plan;
  fitted.file = path;
  error_in([&] { fitted.summary = read_summary(comm, path.parent_path() / run_file::summary); });
  if (const auto* own = std::get_if<UserSpec>(&plan.model.drift); own == nullptr || own->drift) {
    const std::shared_ptr<Model> model = plan.make_model();
    stored.read_parameters(*model);
    fitted.values = model;
    fitted.id = id_of(*model);
    // A forecast needs no posterior, and may be made on a smaller machine than the fit.
    if (std::optional<Problem> problem; !error_in([&] { problem.emplace(data, plan); })) {
      stored.read_values(*problem);
      fitted.points = problem->copy_points();
    }
  }
  if (stored.format() > 1) {
    if (!fitted.values) fitted.id = file.scalar<std::string>("fit");
    fitted.rivals = stored.rivals();
    fitted.basis = file.scalar<std::string>("internal/basis");
    comm.on_root([&] { fitted.history = file.file().read<double>("internal/history"); });
    fitted.equations = stored.equations(plan).value_or(Equations{});
    return fitted;
  }
  if (comm.is_root()) fitted.history = numbers_in(path.parent_path() / run_file::history, 2);
  if (has_equations(plan)) {
    fitted.equations =
        equations_from(numbers_in(path.parent_path() / run_file::coefficients, 4), plan);
  }
  return fitted;
}

}  // namespace hsde
