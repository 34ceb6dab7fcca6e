#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/spelling.hpp"
#include "filter/mechanism_posterior.hpp"
#include "filter/row_review.hpp"
#include "inference/count_review.hpp"
#include "linalg/dense.hpp"
#include "linear/smoother.hpp"
#include "parallel/memory.hpp"
#include "plan/defaults.hpp"
#include "simulate/posterior_paths.hpp"
#include "simulate/prior_paths.hpp"
#include "simulate/simulate.hpp"
#include "simulate/time_flags.hpp"

namespace hsde {
namespace {

constexpr Index max_paths = 100'000'000;

/// This rank's paths.
class Recording {
 public:
  /// `origin` and `duration` are in the user's units. Collective.
  Recording(const Communicator& comm, const Model& model, Transform transform,
            const SampleOptions& options, double origin, double duration)
      : comm_(&comm),
        kernels_(model),
        transform_(transform),
        paths_(comm_->local_range(options.paths)),
        rates_(model),
        signal_lanes_(model.channels()) {
    const double step = options.step.value_or(model.units.time);
    const double records = std::floor(duration / step + 1e-9) + 1;
    const auto numbers = static_cast<double>(2 + paths_.size() * (model.dim() + model.channels()));
    check_memory(*comm_, 8 * records * numbers, "Sampling",
                 "Lower --paths or --duration, or raise --step.");
    check_duration("duration", duration, model.units.time);
    for (Index n = 0; n < static_cast<Index>(records); ++n) {
      time_.push_back(origin + static_cast<double>(n) * step);
      elapsed_.push_back(static_cast<double>(n) * step / model.units.time);
    }
    latent_.resize(paths_.size() * time_.size() * model.dim());
    signal_.resize(paths_.size() * time_.size() * model.channels());
  }

  [[nodiscard]] ModelKernels<double>& kernels() { return kernels_; }
  [[nodiscard]] Range paths() const { return paths_; }
  [[nodiscard]] const RunawayRates& rates() const { return rates_; }
  /// The times of the records, in typical gaps from the first.
  [[nodiscard]] const Numbers& elapsed() const { return elapsed_; }

  void record(Index first_path, Index index, ConstLanes<double> states) {
    const Units& units = kernels_.model->units;
    if (std::optional<MechanismKernel>& mechanism = kernels_.mechanism) {
      mechanism->go_to(elapsed_[index], forcing);
      mechanism->place(states);
      mechanism->evaluate(kernels_.model->mechanism->signals, signal_lanes_);
    } else {
      kernels_.likelihood->signal(states, signal_lanes_);
    }
    for (Index lane = std::max<Index>(paths_.begin - first_path, 0);
         lane < std::min(lanes<double>, paths_.end - first_path); ++lane) {
      const Index row = (first_path + lane - paths_.begin) * std::ssize(time_) + index;
      for (Index k = 0; k < states.rows; ++k) {
        latent_[row * states.rows + k] = units.states.to_user(k, states(k)[lane]);
      }
      for (Index d = 0; d < signal_lanes_.rows; ++d) {
        rates_.see(d, signal_lanes_(d)[lane]);
        signal_[row * signal_lanes_.rows + d] =
            transform_.undo(units.channels.to_user(d, signal_lanes_(d)[lane]));
      }
    }
  }

  /// The paths of all ranks with a value that is not finite. Collective.
  [[nodiscard]] Index diverged() const {
    const Index size = std::ssize(time_) * signal_lanes_.rows;
    Index count = 0;
    for (auto path = signal_.begin(); path != signal_.end(); path += size) {
      count += std::all_of(path, path + size, [](double x) { return std::isfinite(x); }) ? 0 : 1;
    }
    return comm_->sum(count);
  }

  [[nodiscard]] SamplePaths take(const Dataset& data, bool dated) {
    const Index lost = diverged();
    return {data.channels(),    kernels_.model->dim(), dated, std::move(time_),
            std::move(latent_), std::move(signal_),    lost};
  }

  Forcing forcing;  // of the paths

 private:
  const Communicator* comm_;
  ModelKernels<double> kernels_;
  Transform transform_;
  Range paths_;
  RunawayRates rates_;
  Batch<double> signal_lanes_;
  Numbers time_, elapsed_;
  Numbers latent_, signal_;  // [paths, T, K], [paths, T, D]
};

void validate(const SampleOptions& options, Index dim) {
  if (options.paths < 1 || options.paths > max_paths) {
    refuse("--paths is {}. Give a number from 1 to {}.", options.paths, max_paths);
  }
  check_positive_time("duration", options.duration);
  check_positive_time("step", options.step);
  if (!options.initial.empty() &&
      (std::ssize(options.initial) != dim || !as_vector(options.initial).allFinite())) {
    refuse("--initial must be {} finite numbers with commas between, one for each latent state.",
           dim);
  }
}

void simulate_prior(const Model& model, const SampleOptions& options, Recording& recording) {
  const Forcing& forcing = recording.forcing;
  ModelKernels<double>& kernels = recording.kernels();
  PriorPaths paths(kernels, options.fixed_parameters ? Matrix() : model.parameter_draws());
  const Batch<double> first(model.dim());
  const Numbers& times = recording.elapsed();
  const Range mine = recording.paths();
  for (Index path = mine.begin - mine.begin % lanes<double>; path < mine.end;
       path += lanes<double>) {
    paths.take_draw(path / PriorPaths::paths_a_draw);
    Draws<double> draws{options.seed};
    std::iota(draws.unit.begin(), draws.unit.end(), static_cast<std::uint32_t>(path));
    draws.normal(Purpose::initial_state, 0, first);
    if (kernels.mechanism) {
      kernels.mechanism->draw_first(forcing, first);
    } else {
      kernels.initial.draw(first);
    }
    const double begin = kernels.mechanism ? kernels.mechanism->first_time(forcing) : 0;
    for (Index k = 0; k < std::ssize(options.initial); ++k) {
      first(k) = model.units.states.to_internal(k, options.initial[k]);
    }
    paths.start(first, forcing);
    for (; draws.step < std::ssize(times); ++draws.step) {
      const Index n = draws.step;
      const double before = n > 0 ? times[n - 1] : begin;
      if (n > 0 || before < 0) paths.advance(before, times[n] - before, draws);
      recording.record(path, n, paths.states());
    }
  }
}

/// Collective.
void draw_mechanism(const Dataset& data, Index number, std::int64_t seed, Recording& recording) {
  const Model& model = *recording.kernels().model;
  const TrialRows trial = fetch_trials(data, model.units, {number, number + 1})[0];
  const Range mine = recording.paths();
  data.comm().together([&] {
    MechanismPaths posterior(*recording.kernels().mechanism, trial, recording.elapsed());
    const Batch<double> paths(model.dim(), std::ssize(recording.elapsed()));
    for (Index first = mine.begin; first < mine.end; first += lanes<double>) {
      for (Index lane = 0; lane < std::min(lanes<double>, mine.end - first); ++lane) {
        const Matrix path = posterior.draw(seed, first + lane);
        for_each_entry(paths, [&](Index k, Index n) { paths(k, n).set(lane, path(n, k)); });
      }
      for (Index n = 0; n < paths.cols; ++n) recording.record(first, n, paths.column(n));
    }
  });
}

Index find_trial(const TrialTimes& trial_times, const std::optional<std::string>& id) {
  if (!id) return 0;
  const auto found = std::find(trial_times.ids.begin(), trial_times.ids.end(), *id);
  if (found == trial_times.ids.end()) {
    refuse(R"(The run has no fitted trial "{}". Did you mean "{}"?)", *id,
           nearest(*id, trial_times.ids));
  }
  return found - trial_times.ids.begin();
}

double span_of(const TrialTimes& trial_times, Range trial) {
  return trial_times.time[trial.end - 1] - trial_times.time[trial.begin];
}

}  // namespace

SamplePaths sample(const Fitted& fitted, const Dataset& data, const SampleOptions& options,
                   const Notify& notify) {
  const Model& model = fitted.model();
  validate(options, model.dim());
  const TrialTimes trial_times = trial_times_of(data, model.units.time);
  const Index trial = find_trial(trial_times, options.trial);

  double span = span_of(trial_times, trial_times.trials[trial]);
  const bool follows_trial = options.posterior || model.inputs() > 0 || model.mechanism;
  if (options.trial && !follows_trial) {
    refuse(
        "--trial says whose posterior or inputs to follow, and this run has no inputs. "
        "Give --posterior too.");
  }
  if (!follows_trial) {
    for (const Range rows : trial_times.trials) span = std::max(span, span_of(trial_times, rows));
  }
  double duration = options.duration.value_or(span);
  if (options.posterior && duration > span * (1 + 1e-9)) {
    notify(fmt::format("Trial {} lasts {:g}, and its posterior paths end there.",
                       trial_times.ids[trial], span));
    duration = span;
  }
  const double origin = follows_trial ? trial_times.origin(trial) : 0;
  const auto followed =
      std::ranges::find(data.timeline().trials, trial_times.ids[trial], &Trial::id);
  data.check_inputs_cover(*followed, origin + duration);
  Recording recording(data.comm(), model, fitted.plan.transform, options, origin, duration);
  recording.forcing = Forcing(trial_times.track(trial), origin, model.units);
  if (options.posterior && model.mechanism) {
    draw_mechanism(data, followed - data.timeline().trials.begin(), options.seed, recording);
  } else if (options.posterior && model.is_exact) {
    draw_posterior(model, needs_stand_ins(model, data) ? rows_to_smooth(model, data) : data, trial,
                   recording.paths(), recording.elapsed(), options.seed,
                   std::bind_front(&Recording::record, &recording));
  } else if (options.posterior) {
    simulate_posterior(*fitted.problem(data), trial, recording.paths(), recording.elapsed(),
                       options.seed, std::bind_front(&Recording::record, &recording));
  } else {
    simulate_prior(model, options, recording);
  }

  SamplePaths paths = recording.take(data, follows_trial && data.timeline().dated);
  if (paths.diverged > 0) {
    notify(fmt::format(
        R"({} of {} paths diverged, and are not finite from there on. The drift "neural" )"
        "keeps paths near the data.",
        paths.diverged, options.paths));
  }
  recording.rates().review(data, notify);
  return paths;
}

}  // namespace hsde
