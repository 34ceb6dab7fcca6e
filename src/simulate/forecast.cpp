#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/spelling.hpp"
#include "data/dates.hpp"
#include "filter/row_review.hpp"
#include "inference/count_review.hpp"
#include "linear/saved_numbers.hpp"
#include "parallel/memory.hpp"
#include "simulate/pooled_paths.hpp"
#include "simulate/simulate.hpp"
#include "simulate/time_flags.hpp"

namespace hsde {
namespace {

constexpr double default_horizon = 10;   // typical gaps
constexpr double max_cells = 1e8;        // lines of forecast.csv
constexpr double max_covariances = 1e8;  // numbers in /signal_covariance

/// Where a trial's forecast begins.
struct Origin {
  Index trial = 0;
  Index rows = 0;  // of the trial, up to the origin
  double time = 0;
  double row_time = 0;  // of the last of those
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
    origins.push_back(
        {n, rows, std::max(from.value_or(-HUGE_VAL), times[rows - 1]), times[rows - 1]});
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

/// The filter's states at each origin's last row, on every rank. It names the outliers on the way;
/// under Gaussian noise, those of that row. Collective.
std::vector<Gaussian> filter_to_origins(PooledPaths& paths, const Model& model, const Dataset& data,
                                        std::span<const Origin> origins, const Notify& notify) {
  const Range local = data.comm().local_range(std::ssize(origins));
  const auto mine = origins.subspan(local.begin, local.size());
  const Range wanted = mine.empty() ? Range{} : Range{mine[0].trial, mine.back().trial + 1};
  const auto trials = fetch_trials(data, model.units, wanted);
  NumberWriter states;
  RowReview review;
  data.comm().together([&] {
    RowReviewer reviewer(model);
    for (const Origin& origin : mine) {
      const TrialRows& trial = trials[origin.trial - wanted.begin];
      const Index first = model.likelihood->has_heavy_tails() ? 0 : origin.rows - 1;
      Gaussian before = paths.winners_filter().fitted_after(trial, first);
      if (!model.mechanism) reviewer.run(before, data, trial, {first, origin.rows}, review);
      for (const Gaussian& state : paths.states_after(trial, origin.rows))
        states(state.mean, state.covariance);
    }
  });
  review.share(data.comm());
  mention_outliers(review, model, data, notify);
  const Numbers numbers = data.comm().concatenate(states.numbers);
  NumberReader reader(numbers);
  std::vector<Gaussian> all(origins.size() * paths.state_count());
  for (Gaussian& state : all) reader(state.mean, state.covariance);
  return all;
}

/// In the user's units with the transform undone, and without the paths that diverged.
Matrix as_given(Matrix values, const Plan& plan) {
  for_each_entry(view_of(values), [&](Index n, Index d) {
    values(n, d) = plan.transform.undo(plan.recipe.units.channels.to_user(d, values(n, d)));
  });
  return finite_rows(values);
}

/// Adds the figures of a row, from the paths' values [paths, D].
void add_figures(Forecast& forecast, Matrix signal, const Matrix& seen) {
  for (Index d = 0; d < seen.cols(); ++d) {
    const Numbers sorted = sorted_column(seen, d);
    forecast.mean.push_back(as_vector(sorted).sum() / static_cast<double>(sorted.size()));
    for (std::size_t n = 0; n < Forecast::levels.size(); ++n) {
      forecast.quantiles[n].push_back(quantile(sorted, Forecast::levels[n]));
    }
  }
  const auto count = static_cast<double>(signal.rows());
  const Vector mean = signal.colwise().sum() / count;
  forecast.signal_mean.insert(forecast.signal_mean.end(), mean.begin(), mean.end());
  if (!forecast.has_covariance) return;
  signal.rowwise() -= mean.transpose();
  Matrix covariance = product(signal.transpose(), signal) / (count > 1 ? count - 1 : double{NAN});
  std::ranges::copy(entries_of(covariance), std::back_inserter(forecast.signal_covariance));
}

/// The ranks' rows, end to end. Collective.
Matrix gather(const Communicator& comm, const Matrix& mine) {
  const Numbers all = comm.concatenate(Numbers(mine.data(), mine.data() + mine.size()));
  return Eigen::Map<const Matrix>(all.data(), std::ssize(all) / mine.cols(), mine.cols());
}

/// The times of the records, from any origin. Unless given a step, monthly data go on by months.
class Leads {
 public:
  Leads(const ForecastOptions& options, const Timeline& timeline, double gap) {
    check_positive_time("horizon", options.horizon);
    check_positive_time("step", options.step);
    const double horizon = options.horizon.value_or(default_horizon * gap);
    check_duration("horizon", horizon, gap);
    step_ = options.step.value_or(std::min(gap, horizon));
    count = std::floor(horizon / step_ + 1e-9);
    if (count < 1) refuse("--step is {}, beyond the horizon of {}. Lower it.", step_, horizon);

    if (options.step || !timeline.dated || gap < 28 || horizon > farthest_date) return;
    months_ = static_cast<int>(std::round(gap / MonthlyClock::mean_days));
    // A month may be three days shorter than the mean.
    const double whole =
        options.horizon ? std::floor((horizon + 3) / (months_ * MonthlyClock::mean_days)) : count;
    if (whole > 0) calendar_ = MonthlyClock::of(timeline.time);
    if (calendar_) count = whole;
  }

  /// Without the last digits that rounding adds to a sum of short decimals.
  [[nodiscard]] double time(const Origin& origin, Index lead) const {
    if (calendar_ && origin.time - origin.row_time < farthest_date) {
      int passed = 0;
      while (calendar_->after(origin.row_time, passed + months_) <= origin.time) passed += months_;
      return calendar_->after(origin.row_time, passed + static_cast<int>(lead) * months_);
    }
    const double sum = origin.time + static_cast<double>(lead) * step_;
    const double unit = std::pow(10.0, 6 - std::floor(std::log10(step_)));
    const double tidy = std::round(sum * unit) / unit;
    return std::abs(tidy - sum) <= 1e-15 * (std::abs(origin.time) + std::abs(sum)) + 1e-12 * step_
               ? tidy
               : sum;
  }

  double count = 0;

 private:
  static constexpr double farthest_date = 1e6;  // days ahead

  double step_ = 0;
  int months_ = 0;
  std::optional<MonthlyClock> calendar_;
};

}  // namespace

Forecast forecast(const Fitted& fitted, const Dataset& data, const DataOptions* new_data,
                  const ForecastOptions& options, const Notify& notify) {
  const Communicator& comm = data.comm();
  const Model& model = fitted.model();
  const double gap = model.units.time;
  check_forecast_paths(options.paths);
  const Timeline& timeline = data.timeline();
  const Leads leads(options, timeline, gap);
  std::optional<double> from;
  if (options.from) {
    from = parse_time("from", *options.from, timeline.dated,
                      (new_data != nullptr ? *new_data : fitted.plan.recipe.deck.data).time_format);
  }
  std::vector<Origin> origins = find_origins(timeline, from, gap, notify);
  if (!options.trials.empty()) keep_trials(origins, timeline, options.trials);
  if (new_data == nullptr && std::ranges::any_of(origins, [&](const Origin& origin) {
        return origin.rows < timeline.trials[origin.trial].fitted.size();
      })) {
    notify("The state uses no row after --from, but the model was fitted to such rows.");
  }

  const auto channels = static_cast<double>(model.channels());
  const double cells = leads.count * static_cast<double>(origins.size()) * channels;
  if (cells > max_cells) {
    refuse("The forecast would have {:.3g} lines; the limit is {:.0e}. Raise --step.", cells,
           max_cells);
  }
  const auto steps = static_cast<Index>(leads.count);
  for (const Origin& origin : origins)
    data.check_inputs_cover(timeline.trials[origin.trial], leads.time(origin, steps));
  const bool with_covariance = options.covariance && cells * channels <= max_covariances;
  if (with_covariance != options.covariance) {
    notify("/signal_covariance is left out of forecast.h5, as it is huge.");
  }
  const auto path_count = static_cast<double>(options.paths);
  const double for_paths = path_count * (64 * channels + 8 * static_cast<double>(model.dim()));
  const auto check = [&](double bytes) {
    check_memory(comm, bytes, "The forecast", "Lower --paths or --horizon, or raise --step.");
  };
  check(for_paths);
  PooledPaths paths(fitted, options.paths, comm.local_range(options.paths), options.seed,
                    options.fixed_parameters);
  check(for_paths + cells * (200 + (with_covariance ? 8 * channels : 0)) / comm.size() +
        16 * static_cast<double>(paths.state_numbers() * std::ssize(origins)));

  const std::vector<Gaussian> states = filter_to_origins(paths, model, data, origins, notify);
  Forecast result;
  result.channels = data.channels();
  result.trial_ids = data.trial_ids();
  result.dated = timeline.dated;
  result.has_covariance = with_covariance;
  Index diverged = 0;
  RunawayRates rates(model);
  const Range my_rows = comm.local_range(steps * std::ssize(origins));
  for (Index n = 0; n < std::ssize(origins); ++n) {
    const Origin& origin = origins[n];
    const double* const times = &timeline.time[timeline.trials[origin.trial].fitted.begin];
    paths.start(std::span(states).subspan(n * paths.state_count(), paths.state_count()),
                (times[origin.rows - 1] - times[0]) / gap, origin.trial, origin.rows - 1,
                forcing_of(data, timeline.trials[origin.trial], model.units));
    for (Index lead = 1; lead <= steps; ++lead) {
      const double time = leads.time(origin, lead);
      paths.advance_to((time - times[0]) / gap);
      for_each_entry(view_of(paths.signals()),
                     [&](Index path, Index d) { rates.see(d, paths.signals()(path, d)); });
      const Matrix signals = gather(comm, paths.signals());
      const Matrix observations = gather(comm, paths.observations());
      if (!my_rows.contains(n * steps + lead - 1)) continue;
      const Matrix seen = as_given(observations, fitted.plan);
      result.trial.push_back(origin.trial);
      result.time.push_back(time);
      result.diverged.push_back(options.paths - seen.rows());
      if (lead == steps) diverged += result.diverged.back();
      add_figures(result, as_given(signals, fitted.plan), seen);
    }
  }

  if (diverged = comm.sum(diverged); diverged > 0) {
    notify(fmt::format(
        "{} of {} paths diverged. The forecast describes the others, so it is too narrow; "
        "/diverged in forecast.h5 counts them at each time.",
        diverged, options.paths * std::ssize(origins)));
  }
  review_ceilings(model, data, notify);
  rates.review(data, notify);
  return result;
}

}  // namespace hsde
