#include <algorithm>
#include <cmath>
#include <random>

#include "analysis/trial_choice.hpp"
#include "report/report.hpp"
#include "simulate/forecast_paths.hpp"

namespace hsde {
namespace {

constexpr Index paths = 256;

/// The rank of `value` among the draws of channel `d`. Counts tie, and `chance` breaks the ties.
double level_of(double value, const Matrix& draws, Index d, double chance) {
  if (std::isnan(value) || draws.rows() == 0) return NAN;
  const auto below = static_cast<double>((draws.col(d).array() < value).count());
  const auto equal = static_cast<double>((draws.col(d).array() == value).count());
  return (below + 0.5 + std::floor(chance * (equal + 1))) / static_cast<double>(draws.rows() + 1);
}

void add_levels(const Model& model, const TrialRows& trial, Numbers& levels, Numbers& expected) {
  OriginFilter filter(model, {});
  ForecastPaths ahead(model, {0, paths}, 0);
  std::mt19937_64 random(trial.number);
  std::uniform_real_distribution<double> chance;
  for (Index row = 1; row < trial.size(); ++row) {
    ahead.start(filter.after(trial, row), trial, row - 1);
    ahead.advance_to(trial.time[row], trial.exposure[row]);
    const Matrix draws = finite_rows(ahead.observations());
    for (Index d = 0; d < draws.cols(); ++d) {
      levels.push_back(level_of(trial.values(row, d), draws, d, chance(random)));
      expected.push_back(model.units.channels.to_user(d, quantile(sorted_column(draws, d), 0.5)));
    }
  }
}

}  // namespace

void write_residuals(const Model& model, const Dataset& data, Index most_rows,
                     const std::filesystem::path& path) {
  const Communicator& comm = data.comm();
  const Dataset used =
      data.with_trials(leading_trials(all_held_out(data.timeline().trials), most_rows));
  const Timeline& timeline = used.timeline();
  if (std::ranges::all_of(timeline.trials, [](const Trial& t) { return t.held_out.size() < 2; })) {
    refuse("No trial has two rows.");
  }
  const auto trials =
      fetch_trials(used, model.units, comm.local_range(std::ssize(timeline.trials)));
  std::vector<std::int64_t> numbers;
  Numbers times;
  Numbers levels;
  Numbers expected;
  comm.together([&] {
    for (const TrialRows& trial : trials) {
      const Range rows = timeline.trials[trial.number].held_out;
      numbers.insert(numbers.end(), rows.size() - 1, trial.number);
      times.insert(times.end(), timeline.time.begin() + rows.begin + 1,
                   timeline.time.begin() + rows.end);
      add_levels(model, trial, levels, expected);
    }
  });
  Hdf5Writer file(comm);
  file.add_texts("channel", data.channels());
  file.add_rows("trial", numbers);
  file.add_rows("time", times);
  file.add_rows("level", levels, {model.channels()});
  file.add_rows("median", expected, {model.channels()});
  file.name_axes({"trial", "level", "median"}, {"time", "channel"});
  if (timeline.dated) file.mark_as_dates("time");
  file.write(path);
}

}  // namespace hsde
