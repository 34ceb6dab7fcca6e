#include "simulate/forecast.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/spelling.hpp"
#include "data/dates.hpp"
#include "data/transform.hpp"
#include "filter/gaussian_filter.hpp"
#include "inference/count_review.hpp"
#include "io/atomic_file.hpp"
#include "io/csv_output.hpp"
#include "parallel/memory.hpp"
#include "simulate/forecast_paths.hpp"
#include "simulate/time_flags.hpp"
#include "store/stored_problem.hpp"

namespace hsde {
namespace {

constexpr double default_horizon = 10;   // typical gaps
constexpr double max_cells = 1e8;        // lines of forecast.csv
constexpr double max_covariances = 1e8;  // numbers in /signal_covariance
constexpr std::array levels = {0.05, 0.5, 0.95};

/// Where a trial's forecast begins.
struct Origin {
  Index trial = 0;
  Index rows = 0;  // of the trial, up to the origin
  double time = 0;
};

std::vector<Origin> find_origins(const Timeline& timeline, std::optional<double> from, double gap,
                                 const Notify& notify) {
  std::vector<Origin> origins;
  for (Index n = 0; n < std::ssize(timeline.trials); ++n) {
    const Trial& trial = timeline.trials[n];
    const auto times = std::span(timeline.time).subspan(trial.fitted.begin, all_rows(trial).size());
    const Index rows =
        from ? std::upper_bound(times.begin(), times.end(), *from + 1e-9 * gap) - times.begin()
             : trial.fitted.size();
    if (rows == 0) continue;
    origins.push_back({n, rows, std::max(from.value_or(-HUGE_VAL), times[rows - 1])});
    check_duration("from", origins.back().time - times[rows - 1], gap);
  }
  if (origins.empty()) {
    refuse("--from is before the first row of every trial. The earliest is at {}.",
           format_time(std::ranges::min(timeline.time), timeline.dated));
  }
  if (origins.size() < timeline.trials.size()) {
    notify(fmt::format("{} of {} trials have no {}, and get no forecast.",
                       timeline.trials.size() - origins.size(), timeline.trials.size(),
                       from ? "row up to --from" : "fitted row"));
  }
  return origins;
}

void keep_trials(std::vector<Origin>& origins, const Timeline& timeline,
                 const std::vector<std::string>& ids) {
  std::vector<std::string> known;
  known.reserve(origins.size());
  for (const Origin& origin : origins) known.push_back(timeline.trials[origin.trial].id);
  for (const std::string& id : ids) {
    if (std::ranges::count(known, id) > 0) continue;
    refuse(R"(There is no trial "{}" to forecast. Did you mean "{}"?)", id, nearest(id, known));
  }
  std::erase_if(origins, [&](const Origin& origin) {
    return std::ranges::count(ids, timeline.trials[origin.trial].id) == 0;
  });
}

/// [origins, K + 1, K] on every rank: the mean, then the covariance, at each last row. Collective.
Numbers filter_to_origins(ModelKernels<double>& kernels, const Dataset& data,
                          std::span<const Origin> origins) {
  const Range local = data.comm().local_range(std::ssize(origins));
  const auto mine = origins.subspan(local.begin, local.size());
  const Range wanted = mine.empty() ? Range{} : Range{mine[0].trial, mine.back().trial + 1};
  const auto trials = fetch_trials(data, kernels.model->units, wanted);
  Numbers states;
  data.comm().together([&] {
    GaussianFilter filter(kernels);
    for (const Origin& origin : mine) {
      Gaussian state = filter.initial();
      filter.run(state, trials[origin.trial - wanted.begin], {0, origin.rows});
      states.insert(states.end(), state.mean.begin(), state.mean.end());
      states.insert(states.end(), state.covariance.data(),
                    state.covariance.data() + state.covariance.size());
    }
  });
  return data.comm().concatenate(states);
}

/// This rank's rows of the forecast: one for each trial and time.
class ForecastTable {
 public:
  ForecastTable(const Dataset& data, const Units& units, Transform transform, bool with_covariance)
      : data_(&data), units_(&units), transform_(transform), with_covariance_(with_covariance) {}

  /// From all paths' standardised values [paths, D].
  void add(Index trial, double time, const Matrix& signals, const Matrix& observations) {
    const Matrix seen = as_given(observations);
    trial_.push_back(trial);
    time_.push_back(time);
    diverged_.push_back(observations.rows() - seen.rows());
    for (Index d = 0; d < seen.cols(); ++d) {
      const Numbers sorted = sorted_column(seen, d);
      mean_.push_back(as_vector(sorted).sum() / static_cast<double>(sorted.size()));
      for (std::size_t n = 0; n < levels.size(); ++n) {
        quantiles_[n].push_back(quantile(sorted, levels[n]));
      }
    }
    Matrix signal = as_given(signals);
    const auto count = static_cast<double>(signal.rows());
    const Vector mean = signal.colwise().sum() / count;
    signal_mean_.insert(signal_mean_.end(), mean.begin(), mean.end());
    if (!with_covariance_) return;
    signal.rowwise() -= mean.transpose();
    const Matrix covariance =
        product(signal.transpose(), signal) / (count > 1 ? count - 1 : double{NAN});
    covariance_.insert(covariance_.end(), covariance.data(), covariance.data() + covariance.size());
  }

  /// The paths that have diverged by the last of each trial's `steps` rows. Collective.
  [[nodiscard]] Index diverged(Index steps) const {
    const Range mine = data_->comm().place(std::ssize(time_));
    Index count = 0;
    for (Index row = mine.begin; row < mine.end; ++row) {
      if ((row + 1) % steps == 0) count += diverged_[row - mine.begin];
    }
    return data_->comm().sum(count);
  }

  /// Collective.
  void write(const std::filesystem::path& out) const {
    const Index channels = units_->channels.size();
    std::vector<std::string> ids;
    for (const Trial& trial : data_->timeline().trials) ids.push_back(trial.id);
    Hdf5Writer file(data_->comm());
    file.add_texts("channel", data_->channels());
    file.add_texts("trial_id", ids);
    file.add("dated", std::int64_t{data_->timeline().dated ? 1 : 0});
    file.add_rows("trial", trial_);
    file.add_rows("time", time_);
    file.add_rows("diverged", diverged_);
    file.add_rows("mean", mean_, {channels});
    for (std::size_t n = 0; n < levels.size(); ++n) {
      file.add_rows(fmt::format("q{:02.0f}", 100 * levels[n]), quantiles_[n], {channels});
    }
    file.add_rows("signal_mean", signal_mean_, {channels});
    if (with_covariance_) file.add_rows("signal_covariance", covariance_, {channels, channels});
    file.name_axes({"trial", "diverged", "mean", "q*", "signal_*"},
                   {"time", "channel", "other_channel"});
    if (data_->timeline().dated) file.mark_as_dates("time");
    file.write(out / "forecast.h5");

    std::string lines;
    for (Index cell = 0; cell < std::ssize(mean_); ++cell) {
      const Index row = cell / channels;
      fmt::format_to(std::back_inserter(lines), "{},{},{},{},{},{},{}\n",
                     csv_field(ids[trial_[row]]), format_time(time_[row], data_->timeline().dated),
                     csv_field(data_->channels()[cell % channels]), mean_[cell],
                     quantiles_[0][cell], quantiles_[1][cell], quantiles_[2][cell]);
    }
    write_csv(data_->comm(), out / "forecast.csv", "trial,time,channel,mean,q05,q50,q95", lines);
  }

 private:
  /// In the user's units with the transform undone, and without the paths that diverged.
  [[nodiscard]] Matrix as_given(Matrix values) const {
    for_each_entry(view_of(values), [&](Index n, Index d) {
      values(n, d) = transform_.undo(units_->channels.to_user(d, values(n, d)));
    });
    return finite_rows(values);
  }

  const Dataset* data_;
  const Units* units_;
  Transform transform_;
  bool with_covariance_;
  std::vector<std::int64_t> trial_, diverged_;
  Numbers time_, mean_, signal_mean_, covariance_;
  std::array<Numbers, levels.size()> quantiles_;
};

/// The ranks' rows, end to end. Collective.
Matrix gather(const Communicator& comm, const Matrix& mine) {
  const Numbers all = comm.concatenate(Numbers(mine.data(), mine.data() + mine.size()));
  return Eigen::Map<const Matrix>(all.data(), std::ssize(all) / mine.cols(), mine.cols());
}

/// origin + n step, without the last digits that rounding adds to a sum of short decimals.
double time_after(double origin, Index n, double step) {
  const double time = origin + static_cast<double>(n) * step;
  const double unit = std::pow(10.0, 6 - std::floor(std::log10(step)));
  const double tidy = std::round(time * unit) / unit;
  return std::abs(tidy - time) <= 1e-15 * (std::abs(origin) + std::abs(time)) + 1e-12 * step ? tidy
                                                                                             : time;
}

}  // namespace

void forecast(const StoredProblem& run, const DataChoice& choice, const ForecastOptions& options,
              const std::filesystem::path& out, const Notify& notify) {
  const Communicator& comm = run.file().comm();
  const double gap = run.typical_gap();
  check_forecast_paths(options.paths);
  check_positive_time("horizon", options.horizon);
  check_positive_time("step", options.step);
  const double horizon = options.horizon.value_or(default_horizon * gap);
  const double step = options.step.value_or(std::min(gap, horizon));
  check_duration("horizon", horizon, gap);
  const double step_count = std::floor(horizon / step + 1e-9);
  if (step_count < 1) refuse("--step is {}, beyond the horizon of {}. Lower it.", step, horizon);

  const auto model = run.model();
  const Dataset data = choice.read(run, notify);
  const Timeline& timeline = data.timeline();
  std::optional<double> from;
  if (options.from) {
    from = parse_time("from", *options.from, timeline.dated, choice.options(run).data.time_format);
  }
  std::vector<Origin> origins = find_origins(timeline, from, gap, notify);
  if (!options.trials.empty()) keep_trials(origins, timeline, options.trials);
  for (const Origin& origin : origins) {
    data.check_inputs_cover(timeline.trials[origin.trial], origin.time + step_count * step);
  }
  if (!choice.is_new() && std::ranges::any_of(origins, [&](const Origin& origin) {
        return origin.rows < timeline.trials[origin.trial].fitted.size();
      })) {
    notify("The state uses no row after --from, but the model was fitted to such rows.");
  }

  const Index dim = model->dim();
  const auto channels = static_cast<double>(model->channels());
  const double cells = step_count * static_cast<double>(origins.size()) * channels;
  if (cells > max_cells) {
    refuse("The forecast would have {:.3g} lines; the limit is {:.0e}. Raise --step.", cells,
           max_cells);
  }
  const bool with_covariance = options.covariance && cells * channels <= max_covariances;
  if (with_covariance != options.covariance) {
    notify("/signal_covariance is left out of forecast.h5, as it is huge.");
  }
  check_memory(comm,
               cells * (200 + (with_covariance ? 8 * channels : 0)) / comm.size() +
                   64 * channels * static_cast<double>(options.paths) +
                   8 * static_cast<double>(dim * (options.paths + dim * std::ssize(origins))),
               "The forecast", "Lower --paths or --horizon, or raise --step.");
  comm.on_root([&] { create_folder(out); });

  ModelKernels<double> kernels(*model);
  const Numbers states = filter_to_origins(kernels, data, origins);
  ForecastPaths paths(kernels, comm.local_range(options.paths), options.seed);
  ForecastTable table(data, model->units, Transform(run.options().data.transform), with_covariance);
  RunawayRates rates(*model);
  const auto steps = static_cast<Index>(step_count);
  const Range my_rows = comm.local_range(steps * std::ssize(origins));
  for (Index n = 0; n < std::ssize(origins); ++n) {
    const Origin& origin = origins[n];
    const double* const times = &timeline.time[timeline.trials[origin.trial].fitted.begin];
    const Eigen::Map<const Matrix> state(&states[n * (dim + 1) * dim], dim + 1, dim);
    paths.start({state.row(0), state.bottomRows(dim)}, (times[origin.rows - 1] - times[0]) / gap,
                origin.trial, origin.rows - 1,
                forcing_of(data, timeline.trials[origin.trial], model->units));
    for (Index lead = 1; lead <= steps; ++lead) {
      const double time = time_after(origin.time, lead, step);
      paths.advance_to((time - times[0]) / gap);
      for_each_entry(view_of(paths.signals()),
                     [&](Index path, Index d) { rates.see(d, paths.signals()(path, d)); });
      const Matrix signals = gather(comm, paths.signals());
      const Matrix observations = gather(comm, paths.observations());
      if (my_rows.contains(n * steps + lead - 1))
        table.add(origin.trial, time, signals, observations);
    }
  }

  if (const Index diverged = table.diverged(steps); diverged > 0) {
    notify(fmt::format(
        "{} of {} paths diverged. The forecast describes the others, so it is too narrow; "
        "/diverged in forecast.h5 counts them at each time.",
        diverged, options.paths * std::ssize(origins)));
  }
  review_ceilings(*model, data, notify);
  rates.review(data, notify);
  table.write(out);
}

}  // namespace hsde
