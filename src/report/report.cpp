#include "report/report.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/evaluate.hpp"
#include "analysis/portrait.hpp"
#include "base/recover.hpp"
#include "base/spelling.hpp"
#include "filter/trial_rows.hpp"
#include "io/json_output.hpp"
#include "simulate/simulate.hpp"
#include "store/predictions.hpp"
#include "store/results.hpp"
#include "store/run_folder.hpp"

namespace hsde {
namespace {

constexpr Index usual_trials = 3, usual_channels = 6;
constexpr Index most_trials = 6, most_channels = 12;

/// The places in `known` of the names that `flag` gave.
std::vector<Index> find_named(std::string_view flag, const std::vector<std::string>& names,
                              const std::vector<std::string>& known, Index most) {
  if (std::ssize(names) > most) {
    refuse("--{} is given {} times, and a page has room for {}. Give fewer.", flag, names.size(),
           most);
  }
  std::vector<Index> places;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) {
      refuse(R"(The run has no fitted {} "{}". Did you mean "{}"?)", flag, name,
             nearest(name, known));
    }
    places.push_back(found - known.begin());
  }
  return places;
}

/// Among the fitted trials: those named, or some spread evenly.
std::vector<Index> choose_trials(const Timeline& timeline, const std::vector<std::string>& names) {
  std::vector<Index> fitted;
  std::vector<std::string> ids;
  for (Index n = 0; n < std::ssize(timeline.trials); ++n) {
    if (timeline.trials[n].fitted.size() == 0) continue;
    fitted.push_back(n);
    ids.push_back(timeline.trials[n].id);
  }
  std::vector<Index> chosen = find_named("trial", names, ids, most_trials);
  const Index count = names.empty() ? std::min(usual_trials, std::ssize(fitted)) : 0;
  for (Index n = 0; n < count; ++n) chosen.push_back(n * std::ssize(fitted) / count);
  for (Index& trial : chosen) trial = fitted[trial];
  return chosen;
}

std::vector<Index> choose_channels(const Dataset& data, const std::vector<std::string>& names) {
  std::vector<Index> chosen = find_named("channel", names, data.channels(), most_channels);
  const Index count = names.empty() ? std::min(usual_channels, std::ssize(data.channels())) : 0;
  for (Index d = 0; d < count; ++d) chosen.push_back(d);
  return chosen;
}

double span_of(const Timeline& timeline, Range rows) {
  return timeline.time[rows.end - 1] - timeline.time[rows.begin];
}

/// Over the held-out rows, or a quarter of the trial, as far as the inputs are known.
ForecastOptions plan_forecast(const Dataset& data, const std::vector<Index>& trials, double gap) {
  const Timeline& timeline = data.timeline();
  ForecastOptions options;
  double held_out = 0;
  double fitted = 0;
  double known = HUGE_VAL;  // how far the inputs of every trial go on
  for (const Index n : trials) {
    const Trial& trial = timeline.trials[n];
    options.trials.push_back(trial.id);
    held_out = std::max(held_out, span_of(timeline, {trial.fitted.end - 1, trial.held_out.end}));
    fitted = std::max(fitted, span_of(timeline, trial.fitted));
    if (const InputTrack* track = data.inputs().track_of(trial)) {
      known = std::min(known, track->time.back() - timeline.time[trial.fitted.end - 1]);
    }
  }
  options.horizon = std::clamp(held_out, std::clamp(fitted / 4, 5 * gap, 50 * gap), 100 * gap);
  if (known > 0) options.horizon = std::min(*options.horizon, known);
  options.step = *options.horizon / 100;
  options.covariance = false;
  return options;
}

/// Few, or they would hide the flow. They follow the inputs of the first fitted trial.
SampleOptions plan_samples(const Timeline& timeline, double gap) {
  const auto first =
      std::ranges::find_if(timeline.trials, [](const Trial& t) { return t.fitted.size() > 0; });
  const double gaps = std::clamp(span_of(timeline, first->fitted) / gap, 1., 100.);
  SampleOptions options;
  options.paths = std::clamp<Index>(std::llround(200 / gaps), 2, 5);
  options.duration = gaps * gap;
  options.step = gap / 8;
  return options;
}

/// As many as some seconds of one core can filter and forecast.
Index affordable_rows(const Model& model) {
  constexpr double budget = 5e9;  // multiplications
  const auto dim = static_cast<double>(model.dim());
  const double row = 200 * std::pow(dim, 3) + 8e3 * static_cast<double>(model.parameters.size());
  return std::clamp<Index>(std::llround(budget / row), 250, 1000);
}

}  // namespace

void compute_report(const Fitted& fitted, const ReportOptions& options, const OutputFolder& out) {
  const Communicator& comm = out.comm();
  const Dataset data = fitted.data_on(comm);
  const double gap = fitted.plan.recipe.units.time;
  const std::vector<Index> trials = choose_trials(data.timeline(), options.trials);
  Json contents{{"trials", trials},
                {"channels", choose_channels(data, options.channels)},
                {"fit", fitted.id}};
  if (const auto& system = fitted.plan.model.equations) contents["states"] = system->state_names();
  out.claim(numbers_files);
  out.remove(numbers_files);

  const auto attempt = [&](const std::string& file, const auto& compute) {
    const auto error = error_in([&] {
      compute([&](const std::string& notice) { contents["notices"][file].push_back(notice); });
    });
    if (error && error->failure() == Failure::io) throw Error(*error);
    if (error) contents["left_out"][file] = error->what();
  };
  attempt("forecast.h5", [&](const Notify& notify) {
    write_forecast(out, fitted,
                   forecast(fitted, data, nullptr, plan_forecast(data, trials, gap), notify));
  });
  attempt("samples.h5", [&](const Notify& notify) {
    write_samples(out, fitted, sample(fitted, data, plan_samples(data.timeline(), gap), notify));
  });
  attempt("analysis.json",
          [&](const Notify&) { write_analysis(out, fitted, analyze(fitted, data, {})); });
  attempt("scores.json", [&](const Notify& notify) {
    const Evaluation on{&data, inference_options(fitted.plan.recipe, {}, {}), nullptr, nullptr,
                        affordable_rows(fitted.model())};
    write_scores(out, fitted,
                 evaluate(fitted, on, {.particles = 64, .parts = options.parts}, notify));
  });
  out.write(numbers_files, fitted.id, [&] {
    attempt("flow.h5", [&](const Notify&) { write_flow(comm, fitted, out / "flow.h5"); });
    attempt("residuals.h5", [&](const Notify&) {
      write_residuals(fitted.model(), data, affordable_rows(fitted.model()), out / "residuals.h5");
    });
    write_equations(out, fitted);
    write_json(comm, out / "contents.json", contents);
  });
}

}  // namespace hsde
